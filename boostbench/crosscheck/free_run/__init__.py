"""The free run: the reference trains alone, by a library's rules, and is compared tree by tree."""

from boostbench.crosscheck.free_run.result import FreeRunResult, Parting

__all__ = ["FreeRunResult", "Parting"]
