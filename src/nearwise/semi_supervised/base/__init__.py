"""What every estimator shares: labels, duplicates, suggestions and saving."""
