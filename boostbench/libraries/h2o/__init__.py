"""H2O's GBM."""
