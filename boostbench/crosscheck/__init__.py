"""The cross-check: proof that a library's model is the one that its rules call for."""
