"""The project's own boosters."""
