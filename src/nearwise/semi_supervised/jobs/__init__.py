"""The models for jobs other than one known class a row: finding, tags and numbers."""
