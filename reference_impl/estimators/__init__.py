"""The four estimators: scikit-learn's interface over the boosters."""
