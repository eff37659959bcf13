"""Tables in and out, from files and frames."""
