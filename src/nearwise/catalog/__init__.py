"""`Catalog`, its saved form, and how it is built and revised."""
