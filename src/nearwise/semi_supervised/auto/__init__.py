"""The estimators that take a table as it is."""
