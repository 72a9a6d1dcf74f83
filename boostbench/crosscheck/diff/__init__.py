"""How two imported models differ: where first, why, and in their parameters and predictions."""

from boostbench.crosscheck.diff.result import ModelDiff, diff_models

__all__ = ["ModelDiff", "diff_models"]
