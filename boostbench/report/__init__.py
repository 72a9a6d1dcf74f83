"""A run's summary in, a page or a terminal table out. Nothing here computes a result."""
