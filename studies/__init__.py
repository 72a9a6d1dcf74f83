"""The built-in studies, one folder each. They install as `boostbench.studies`."""
