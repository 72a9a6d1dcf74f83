"""Drawing a fixed number of items in one pass: Knuth's algorithm S."""

from reference_impl.arrays import Flags, Floats
from reference_impl.kernels.jit import entry


@entry
def thin(kept: Flags, needed: int, uniforms: Floats) -> None:
    """Keep `needed` of the kept items, each with chance needed / remaining."""
    remaining = 0
    for item in range(len(kept)):
        remaining += 1 if kept[item] else 0
    for item in range(len(kept)):
        if kept[item]:
            kept[item] = uniforms[item] * remaining < needed
            needed -= 1 if kept[item] else 0
            remaining -= 1


@entry
def draw_others(factors: Floats, n_top: int, n_other: int, uniforms: Floats) -> None:
    """Draw from the rows whose factor is 0, and give those drawn the weight of them all."""
    needed, remaining, n_drawn = n_other, len(factors) - n_top, 0
    for row in range(len(factors)):
        if factors[row] == 0:
            if needed > 0 and uniforms[n_drawn] * remaining < needed:
                factors[row], needed = (len(factors) - n_top) / n_other, needed - 1
            remaining, n_drawn = remaining - 1, n_drawn + 1
