"""One module a command. Each plans trials, hands them to the runner and sums up the records."""
