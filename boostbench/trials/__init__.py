"""Trials, and the one way to run them: Trial → worker → Record → store."""
