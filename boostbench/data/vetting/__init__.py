"""Every fault of a table at once, before any fit, and what was done about each."""

from boostbench.data.vetting.examination import all_findings, examine
from boostbench.data.vetting.preparation import Vetted, vet

__all__ = ["Vetted", "all_findings", "examine", "vet"]
