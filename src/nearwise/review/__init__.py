"""The page on which a person labels rows, for `nearwise label --review`."""
