"""Pages, their logs and their counts in the database."""
