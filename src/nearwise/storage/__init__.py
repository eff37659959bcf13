"""The archive that holds saved models, and writes that are whole or absent."""
