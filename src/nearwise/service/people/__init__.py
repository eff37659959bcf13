"""People's reactions and picks."""
