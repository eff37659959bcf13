"""An owner's rules: read in `parsing` and `typed`, and held against the items in `applying`."""
