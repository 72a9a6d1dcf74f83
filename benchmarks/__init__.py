"""What asv runs: boostbench's suites, and timers that guard the reference from commit to commit."""
