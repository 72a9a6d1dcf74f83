"""Readable implementations of the boosting algorithms."""
