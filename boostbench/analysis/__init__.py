"""From records to estimates, intervals and verdicts. Nothing here runs a trial."""
