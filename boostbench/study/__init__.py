"""Studies: published claims, the recipes that should give them, and the verdicts."""
