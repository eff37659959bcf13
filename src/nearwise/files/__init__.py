"""Tables and graphs in, saved formats in and out. Internal."""
