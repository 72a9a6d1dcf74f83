"""What boosting has to beat."""
