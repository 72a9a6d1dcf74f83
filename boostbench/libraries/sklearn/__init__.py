"""scikit-learn's three boosters."""
