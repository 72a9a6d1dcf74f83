"""A grower finds the splits of one tree, given its rows' derivatives. It sets no leaf values."""

from reference_impl.growers.greedy import Grower
from reference_impl.growers.grown import Grown
from reference_impl.growers.rules import rules_of
from reference_impl.growers.symmetric import SymmetricGrower

__all__ = ["Grower", "Grown", "SymmetricGrower", "rules_of"]
