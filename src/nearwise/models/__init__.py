"""What a catalogue learns about its items. Each model is fitted and scored here."""
