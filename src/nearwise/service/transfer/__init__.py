"""Moving people and items into and out of the database."""
