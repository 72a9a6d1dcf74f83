"""The free run: the reference trains alone, by a library's rules, and is compared tree by tree."""

from boostbench.crosscheck.free_run.result import FreeRunResult, Parting
from boostbench.crosscheck.free_run.run import free_run

__all__ = ["FreeRunResult", "Parting", "free_run"]
