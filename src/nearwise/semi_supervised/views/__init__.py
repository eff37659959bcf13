"""Tables, texts and images as the automatic estimators see them."""
