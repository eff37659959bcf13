"""The estimators on a neighbour graph of the rows."""
