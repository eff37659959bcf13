"""Connections, batched writes, the schema and its migrations."""
