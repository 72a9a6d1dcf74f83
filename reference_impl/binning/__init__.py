"""Binning replaces each value by a small whole number, once, before any tree is grown."""

from reference_impl.binning.cuts import Binning
from reference_impl.binning.table import bin_table

__all__ = ["Binning", "bin_table"]
