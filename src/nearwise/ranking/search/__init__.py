"""The best items under a linear score, without reading most of them."""
