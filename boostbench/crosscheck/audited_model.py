"""A library's model that was just fitted, ready to be checked."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boostbench.data import Matrix
from boostbench.libraries import UnsupportedError, get_adapter
from boostbench.libraries.adapter import as_predictions
from boostbench.libraries.importing import ImportedModel, import_model, library_of
from reference_impl.arrays import Floats

# LightGBM keeps six digits of a gain, and XGBoost subtracts its parts in float32.
IMPORTANCE_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True, eq=False)
class AuditedModel:
    """The model, its import, and its training rows as the import reads them."""

    library: str
    model: Any
    imported: ImportedModel
    X: Floats
    y: Floats
    weights: Floats | None

    @classmethod
    def of(cls, library: str, model: Any, features: Any, train: Matrix) -> Self:
        """`features` are the training rows as the library got them."""
        if library_of(model) is None:
            raise UnsupportedError(f"boostbench cannot read the trees of a {type(model).__name__}")
        offset = None if train.offsets is None else train.offsets[:, None]
        imported = import_model(model, features).with_details(offset=offset, queries=train.queries)
        return cls(
            library=library,
            model=model,
            imported=imported,
            X=imported.encode(features),
            y=train.y.astype(np.float64),
            weights=train.weights,
        )

    def encode(self, rows: Matrix) -> Floats:
        """Other rows, as the import reads them."""
        return self.imported.encode(get_adapter(self.library).prepare(rows, training=False))

    def fit_reference(self, **parameters: Any) -> Any:
        """The reference, trained alone on the same rows, even where it cannot replay the model."""
        imported = replace(self.imported, unsupported=()).given(self.X, self.y, self.weights)
        estimator = imported.with_parameters(n_jobs=1, **parameters).estimator
        return estimator.fit(self.X, self.y, sample_weight=self.weights, **imported.details.by_row)

    def import_error(self, rows: Matrix) -> float:
        """How far the import predicts from the library, as a share of the largest prediction."""
        adapter = get_adapter(self.library)
        theirs = adapter.predict(self.model, adapter.prepare(rows, training=False))
        theirs = as_predictions(theirs, is_classifier=rows.n_classes > 0)
        ours = predictions_of(self.imported, self.encode(rows))
        return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def predictions_of(imported: ImportedModel, X: Floats) -> Floats:
    """Values, or each class's probability, as the library predicts them from encoded rows."""
    values = imported.ensemble.predict(X)
    if imported.n_classes and imported.ensemble.link == "identity":
        values = _vote_probabilities(values)
    return as_predictions(values, is_classifier=imported.n_classes > 0)


def _vote_probabilities(votes: Floats) -> Floats:
    """AdaBoost's, from each class's weighted votes: Zhu et al. (2009), eq. 15."""
    k = votes.shape[1]
    odds = np.exp(k / (k - 1) ** 2 * votes / votes.sum(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def importance_errors(audited: AuditedModel) -> dict[str, float]:
    """For each kind that the library reports, the largest difference in a feature's share."""
    reference = audited.fit_reference().ensemble_
    errors: dict[str, float] = {}
    for kind, reported in get_adapter(audited.library).importances(audited.model).items():
        theirs, ours = np.asarray(reported, np.float64), reference.importances(kind)
        errors[kind] = float(np.abs(theirs / theirs.sum() - ours / ours.sum()).max())
    return errors
