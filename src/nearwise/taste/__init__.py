"""A prior over items, one person's posterior, and the search for their best items."""
