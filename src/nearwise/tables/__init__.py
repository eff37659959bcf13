"""Tables and graphs in and out, and columns as features."""
