"""Searches over a library's own parameters. A search sees training rows only."""
