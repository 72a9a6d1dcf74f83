"""Every fault of a table at once, before any fit, and what was done about each."""

from boostbench.data.validation.checks import all_warnings, check_dataset
from boostbench.data.validation.preparation import ValidatedTable, validate_table

__all__ = ["ValidatedTable", "all_warnings", "check_dataset", "validate_table"]
