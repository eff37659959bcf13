"""What users bring: interactions, graphs and rows to label."""
