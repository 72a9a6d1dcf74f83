"""The rows' weighted derivatives, in the layout that a grower reads.

For each tree of a round there is one line a row: first what a split is scored against, the
hessian or the weight, and then the gradients of the tree's outputs.
"""

import numpy as np

from reference_impl import losses
from reference_impl.arrays import Floats
from reference_impl.conventions import Convention
from reference_impl.kernels import derivatives as kernels
from reference_impl.settings import Settings
from reference_impl.training_set import Labels

_KERNELS = {
    losses.Squared: kernels.SQUARED,
    losses.Logistic: kernels.LOGISTIC,
    losses.Softmax: kernels.SOFTMAX,
}


def weighted_derivatives(loss: losses.Loss, labels: Labels, raw: Floats) -> tuple[Floats, Floats]:
    """Gradients and hessians of shape (n_rows, n_outputs), rounded as the convention rounds."""
    weights, dtype = labels.all_weights.astype(raw.dtype)[:, None], loss.convention.derivative_dtype

    def weighted(derivatives: Floats) -> Floats:
        if _weighs_last(loss.convention, labels):
            return derivatives.astype(dtype) * weights
        return (derivatives.astype(raw.dtype, copy=False) * weights).astype(dtype)

    gradients, hessians = loss.derivatives(labels.y.astype(raw.dtype, copy=False), raw)
    return weighted(gradients), weighted(hessians)


def _weighs_last(convention: Convention, labels: Labels) -> bool:
    """Whether rounded derivatives are weighted in float64, so that a weight of 3 is 3 rows."""
    return labels.weights is not None and not convention.rounds_after_weighting


def as_lines(gradients: Floats, hessians: Floats, weights: Floats, settings: Settings) -> Floats:
    """One tree's derivatives as lines."""
    against = hessians.mean(axis=1) if settings.split_score == "newton" else weights
    return np.column_stack([against.astype(gradients.dtype), gradients])


def _kernel_of(settings: Settings, labels: Labels) -> int | None:
    """The loss's kernel, unless the convention rounds otherwise than that does."""
    convention, kernel = settings.convention, _KERNELS.get(type(settings.loss))
    if kernel == kernels.SQUARED:
        differs = convention.rounds_before_weighting and labels.weights is not None
    else:
        differs = convention.score_dtype == "float32"  # where the last bit of `exp` tells
        differs |= kernel == kernels.LOGISTIC and convention.logistic_form != "from_probability"
        differs |= kernel == kernels.SOFTMAX and convention.softmax_hessian == "absolute_gradient"
    return None if differs or settings.width > 1 else kernel


class Derivatives:
    """Computes each round's lines into one array."""

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self.settings, self.labels, loss = settings, labels, settings.loss
        convention, n_trees = settings.convention, len(settings.outputs_by_tree)
        shape = (n_trees, len(labels.y), 1 + settings.width)
        self.lines = self.rounded = np.empty(shape, convention.derivative_dtype)
        if weighs_last := _weighs_last(convention, labels):
            self.lines = np.empty(shape)
        self.kernel = _kernel_of(settings, labels)
        self.y = np.require(labels.y, convention.score_dtype, ["C", "W"])
        weights = np.empty(0) if labels.weights is None or weighs_last else labels.weights
        self.weights = np.require(weights, convention.score_dtype, ["C", "W"])
        self.scratch = np.empty((settings.n_threads, loss.n_outputs + 2, kernels.BLOCK_ROWS))

    def at(self, loss: losses.Loss, scores: Floats) -> Floats:
        """The lines of each tree, at scores of shape (n_outputs, n_rows)."""
        settings = self.settings
        if self.kernel is None:
            gradients, hessians = weighted_derivatives(loss, self.labels, scores.T)
            for lines, own in zip(self.lines, settings.outputs_by_tree, strict=True):
                lines[:] = as_lines(
                    gradients[:, own], hessians[:, own], self.labels.all_weights, settings
                )
            return self.lines
        floor = float(settings.convention.hessian_floor)
        factor = loss.hessian_factor if isinstance(loss, losses.Softmax) else 1.0
        flat = self.rounded.reshape(len(self.lines), -1)
        kernels.fill_derivatives(
            self.kernel, self.y, scores, self.weights, floor, factor, flat, self.scratch
        )
        if self.lines is not self.rounded:
            np.multiply(self.rounded, self.labels.all_weights[:, None], out=self.lines)
        if settings.split_score != "newton":
            self.lines[:, :, 0] = 1.0 if self.labels.weights is None else self.labels.weights
        return self.lines
