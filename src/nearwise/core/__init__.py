"""Errors, checks, ids, compiling and small linear algebra."""
