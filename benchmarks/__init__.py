"""asv suites. Each declares its axes and its trials; `suite.Suite` does the rest."""
