"""Where a page's attraction comes from: items, a catalogue, a context or a person."""
