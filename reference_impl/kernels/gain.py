"""What a leaf is worth, and so what a split gains. Gains are twice the fall in the objective."""

import math

from reference_impl.arrays import Floats
from reference_impl.jit import inlined, kernel
from reference_impl.kernels.layout import COUNT, GRADIENT, HESSIAN, NONE, ROWS, WEIGHTS, Rules

# Scores this close differ by the order of their additions alone, so the first of them wins.
TIE = 1e-13


@inlined
def beats(score: float, best_score: float) -> bool:
    """Whether a score, which is never negative, exceeds the best so far by more than rounding."""
    return score > best_score * (1 + TIE)


@inlined
def soft_threshold(sum_gradients: float, l1: float) -> float:
    """The gradient that is left once the L1 penalty has taken its part."""
    return math.copysign(max(abs(sum_gradients) - l1, 0.0), sum_gradients)


@inlined
def leaf_weight(sum_gradients: float, curvature: float, rules: Rules) -> float:
    """Newton step of a leaf: Chen & Guestrin (2016), eq. 5. `curvature` is H + lambda."""
    if curvature <= 0:
        return 0.0
    weight = -soft_threshold(sum_gradients, rules.l1) / curvature
    if rules.max_step > 0:
        return min(max(weight, -rules.max_step), rules.max_step)
    return weight


@inlined
def leaf_score(sum_gradients: float, curvature: float, rules: Rules) -> float:
    """What that step achieves: Chen & Guestrin (2016), eq. 6. Unclipped, it is G^2 / curvature."""
    weight = leaf_weight(sum_gradients, curvature, rules)
    if rules.max_step == 0 or rules.clipped_score_has_l1:
        sum_gradients = soft_threshold(sum_gradients, rules.l1)
    return -weight * (2 * sum_gradients + curvature * weight)


@inlined
def cosine(score: float, squared_length: float) -> float:
    """CatBoost's score: the leaves' agreement with the gradients, over the leaves' length."""
    return score / math.sqrt(squared_length) if squared_length > 0 else 0.0


@kernel
def split_score(side: Floats, total: Floats, l2: float, rules: Rules) -> float:
    """The score of the two leaves `side` and `total - side`, over all outputs.

    With weights for hessians this is the fall in squared error, and with one output a class it is
    the fall in Gini impurity, each up to the unsplit node's own score.
    """
    score = squared_length = 0.0
    hessian, other_hessian = side[HESSIAN], total[HESSIAN] - side[HESSIAN]
    for lane in range(GRADIENT, GRADIENT + rules.n_outputs):
        gradient, other_gradient = side[lane], total[lane] - side[lane]
        score += leaf_score(gradient, hessian + l2, rules)
        score += leaf_score(other_gradient, other_hessian + l2, rules)
        if rules.cosine:
            squared_length += hessian * leaf_weight(gradient, hessian + l2, rules) ** 2
            squared_length += (
                other_hessian * leaf_weight(other_gradient, other_hessian + l2, rules) ** 2
            )
    return cosine(score, squared_length) if rules.cosine else score


@inlined
def node_score(total: Floats, rules: Rules) -> float:
    """The score of a node left whole."""
    return split_score(total, total, rules.l2, rules)


@inlined
def size_of(cell: Floats, rules: Rules) -> float:
    """A node's size, as the least leaf size measures it."""
    return cell[HESSIAN] if rules.counts == WEIGHTS else cell[COUNT]


@inlined
def is_allowed(size: float, hessian: float, total: Floats, rules: Rules) -> bool:
    """Whether both children of a split are large enough, given one of them."""
    return (
        min(size, size_of(total, rules) - size) >= rules.min_leaf_rows
        and min(hessian, total[HESSIAN] - hessian) >= rules.min_leaf_hessian
    )


@inlined
def is_plain(rules: Rules) -> bool:
    """Whether a leaf's score is just G^2 / (H + lambda)."""
    return rules.n_outputs == 1 and rules.l1 == 0 and rules.max_step == 0 and not rules.cosine


@inlined
def scans_plainly(rules: Rules) -> bool:
    """Whether, besides, sizes are rows, no leaf lacks curvature, and only the best split counts."""
    is_curved = rules.l2 + rules.min_leaf_hessian > 0 and rules.min_leaf_rows >= 1
    is_usual = rules.counts == ROWS and not (rules.scans_down_first or rules.drops_features)
    return is_plain(rules) and is_curved and is_usual


@kernel
def best_candidate(
    sides: Floats, n_candidates: int, total: Floats, l2: float, rules: Rules
) -> tuple[int, float]:
    """The first of the allowed candidates with the highest score, or NONE, and that score."""
    best, best_score, plain = NONE, -math.inf, is_plain(rules)
    for candidate in range(n_candidates):
        side = sides[candidate]
        if not is_allowed(size_of(side, rules), side[HESSIAN], total, rules):
            continue
        curvature, other_curvature = side[HESSIAN] + l2, total[HESSIAN] - side[HESSIAN] + l2
        if plain and min(curvature, other_curvature) > 0:
            gradient, other_gradient = side[GRADIENT], total[GRADIENT] - side[GRADIENT]
            score = gradient**2 / curvature + other_gradient**2 / other_curvature
        else:
            score = split_score(side, total, l2, rules)
        if beats(score, best_score):
            best, best_score = candidate, score
    return best, best_score
