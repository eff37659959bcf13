"""`Recommender`: ids, checks, batches and the saved state of a person."""
