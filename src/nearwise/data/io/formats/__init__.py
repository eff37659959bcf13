"""One parser for each kind of input. Each leaves its rows in the table `t` of a database."""
