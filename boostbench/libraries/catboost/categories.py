"""CatBoost's categories, which a model knows only by hash, and the statistics made from them.

A statistic is (count + prior) / (total + 1), scaled to the range of its bins. The model keeps the
counts in a table, keyed by a hash of one category or of a combination of features.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import catboost
import numpy as np

from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importing.sampling import StoredStatistic
from reference_impl.arrays import Floats, Integers, Matrix
from reference_impl.model import Encoding, FeatureView

_MULTIPLIER = np.uint64(0x4906BA494954CB65)
_EMPTY_SLOT = 2**64 - 1
_MISSING_CODE = -1  # what the adapter gives CatBoost for a missing category
_LEAST_CODES_TRIED = 1024
_FIRST_HASH_CODE = 2**32  # above every code that data can hold
# A GPU makes FeatureFreq in place of Counter. They differ only in the denominator that is stored.
_COUNTS: dict[str, Any] = {
    "Borders": "above", "Buckets": "equal", "Counter": "rows", "FeatureFreq": "rows",
}  # fmt: skip


@dataclass(frozen=True, kw_only=True, eq=False)
class TargetStatistic(Encoding):
    """One statistic of one feature. Its values are scaled, so that their floor is their bin."""

    prior: float | None  # None for the counter, which uses no target
    digest: str = ""  # of its whole table, which also holds the categories that have no label


@dataclass(frozen=True, kw_only=True, eq=False)
class Combination(Encoding):
    """A statistic of several features. Its levels are the rows of its table."""

    rows_of: Callable[[Floats], Floats]
    digest: str = ""


class CombiningView(FeatureView):
    """A view in which some encodings read more than one column."""

    def apply(self, X: Matrix, encoded: Floats | None = None) -> Matrix:
        X = np.asarray(X if isinstance(X, np.ndarray) else X.toarray(), np.float32)
        columns = [
            each.apply(each.rows_of(X) if isinstance(each, Combination) else X[:, each.feature])
            for each in self.encodings
        ]
        return super().apply(X, np.column_stack(columns) if encoded is None else encoded)


@dataclass(frozen=True)
class Categories:
    """For each categorical feature, in CatBoost's order: its column, its codes and their hashes."""

    places: list[int]
    codes: list[Floats]
    hashes: Sequence[Any]

    @classmethod
    def of(cls, stored: dict[str, Any], levels: Mapping[int, Sequence[str]]) -> Self:
        """A feature without given levels is taken to hold whole codes."""
        features = stored["features_info"].get("categorical_features", [])
        places = [each["flat_feature_index"] for each in features]
        tables = stored.get("ctr_data", {}).values()
        most = max([_LEAST_CODES_TRIED, *(len(t["hash_map"]) // t["hash_stride"] for t in tables)])
        whole = [*map(str, range(most)), str(_MISSING_CODE)]
        labels = [levels.get(place, whole) for place in places]
        hash_of = _hashes(frozenset().union(*labels)) if places else {}
        codes = [
            np.arange(float(len(levels[place]))) if place in levels else np.r_[:most, np.nan]
            for place in places
        ]
        hashes = [np.array([hash_of[label] for label in each]).astype(np.int32) for each in labels]
        return cls(places, codes, hashes)

    def codes_of(self, feature: int, hashed: int) -> Floats:
        """A category with no label keeps its hash for a code, and so stays apart from others."""
        codes = self.codes[feature][self.hashes[feature] == np.array(hashed).astype(np.int32)]
        return codes if len(codes) else np.array([_FIRST_HASH_CODE + hashed % 2**32], np.float64)

    def hashed(self, feature: int, X: Floats) -> Integers:
        """The hash of each row's category; 0, which stands for none, where it is unknown."""
        lookup = Encoding(
            feature=feature, levels=self.codes[feature], values=self.hashes[feature], unseen=0
        )
        return lookup.apply(X[:, self.places[feature]]).astype(np.int64)


def as_json(model: Any, pool: Any = None) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def view_of(n_features: int, encodings: tuple[Encoding, ...]) -> FeatureView:
    combines = any(isinstance(each, Combination) for each in encodings)
    kind = CombiningView if combines else FeatureView
    return kind(n_features=n_features, dtype="float32", encodings=encodings)


def statistics_of(stored: dict[str, Any], categories: Categories) -> tuple[Encoding, ...]:
    """The statistics that the trees use, over all training rows, as prediction takes them."""
    numeric = stored["features_info"].get("float_features", [])
    encodings: list[Encoding] = []
    for statistic in stored["features_info"].get("ctrs", []):
        keys, values, unseen = _table(statistic, stored["ctr_data"][statistic["identifier"]])
        first, *others = parts = statistic["elements"]
        index = first["cat_feature_index"]
        by_row: dict[str, Any] = {
            "levels": np.arange(float(len(keys))),
            "values": values,
            "unseen": unseen,
        }
        digest = sha256(repr((parts, unseen)).encode() + keys.tobytes() + values.tobytes())
        if others:
            rows_of = partial(_combined_rows, keys, partial(_keys, parts, numeric, categories))
            encodings.append(
                Combination(
                    feature=categories.places[index],
                    rows_of=rows_of,
                    digest=digest.hexdigest(),
                    **by_row,
                )
            )
            continue
        rows = _rows(keys, [categories.hashes[index]])
        is_known = ~np.isnan(rows)
        if not is_known.any():  # an Encoding needs a level
            is_known[0] = True
        is_counter = _COUNTS[statistic["ctr_type"]] == "rows"
        encodings.append(
            TargetStatistic(
                feature=categories.places[index],
                levels=categories.codes[index][is_known],
                values=Encoding(feature=index, **by_row).apply(rows[is_known]),
                unseen=unseen,
                digest=digest.hexdigest(),
                prior=None if is_counter else statistic["prior_numerator"],
            )
        )
    return tuple(encodings)


def _table(statistic: dict[str, Any], table: dict[str, Any]) -> tuple[Integers, Floats, float]:
    """Sorted keys, the statistic of each, and that of a key which is not there."""
    kind, target = statistic["ctr_type"], statistic["target_border_idx"]
    if kind not in _COUNTS:
        raise UnsupportedError(f"CatBoost's {kind} statistics cannot be imported")
    entries = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
    keys = np.array([int(key) for key in entries[:, 0]], np.uint64)
    used = np.argsort(keys)[: np.count_nonzero(keys != _EMPTY_SLOT)]
    counts = np.vstack([entries[used, 1:], np.zeros(entries.shape[1] - 1)]).astype(np.float32)
    if _COUNTS[kind] == "rows":
        part, whole = counts[:, 0], np.float32(table["counter_denominator"])
    else:
        part = counts[:, target] if kind == "Buckets" else counts[:, target + 1 :].sum(axis=1)
        whole = counts.sum(axis=1)
    share = (part + statistic["prior_numerator"]) / (whole + statistic["prior_denomerator"])
    values = ((share + statistic["shift"]) * statistic["scale"]).astype(np.float64)
    return keys[used], values[:-1], float(values[-1])


def _rows(keys: Integers, parts: Sequence[Any]) -> Floats:
    """The table's row for each tuple of parts, or NaN."""
    hashed = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        hashed = _MULTIPLIER * (hashed + _MULTIPLIER * part.astype(np.int64).view(np.uint64))
    rows = np.minimum(np.searchsorted(keys, hashed), len(keys) - 1)
    return np.where(keys[rows] == hashed, rows, np.nan)


def described_statistics(
    stored: dict[str, Any], categories: Categories
) -> tuple[StoredStatistic, ...]:
    """How each statistic that the trees use was made, for the audit to make it again."""
    numeric = stored["features_info"].get("float_features", [])
    return tuple(
        StoredStatistic(
            keys_of=partial(_keys, each["elements"], numeric, categories),
            counts=_COUNTS[each["ctr_type"]],
            label=each["target_border_idx"],
            prior=(each["prior_numerator"], each["prior_denomerator"]),
            shift=each["shift"],
            scale=each["scale"],
        )
        for each in stored["features_info"].get("ctrs", [])
    )


def _combined_rows(keys: Integers, keys_of: Callable[[Floats], Floats], X: Floats) -> Floats:
    return _rows(keys, list(keys_of(X).T))


def _keys(
    elements: Sequence[dict[str, Any]],
    numeric: Sequence[dict[str, Any]],
    categories: Categories,
    X: Floats,
) -> Floats:
    """A column for each element of a combination: a category's hash, or the side of a split."""
    parts: list[Any] = []
    for element in elements:
        if element["combination_element"] == "float_feature":
            feature = numeric[element["float_feature_index"]]
            values = X[:, feature["flat_feature_index"]]
            is_high = np.isnan(values) & (feature["nan_value_treatment"] == "AsTrue")
            parts.append(is_high | (values > element["border"]))
            continue
        hashed = categories.hashed(element["cat_feature_index"], X)
        parts.append(hashed == element["value"] if "value" in element else hashed)
    return np.column_stack(parts)


@lru_cache(maxsize=4)
def _hashes(labels: frozenset[str]) -> dict[str, int]:
    """CatBoost tells its hashes only beside a saved model, so a model of one split is made."""
    rows = [[float(index % 2), label] for index, label in enumerate([*labels, *labels])]
    pool = catboost.Pool(rows, [row[0] for row in rows], cat_features=[1], thread_count=1)
    model = catboost.CatBoostRegressor(
        iterations=1, depth=1, thread_count=1, silent=True, allow_writing_files=False
    )
    table = as_json(model.fit(pool), pool)["features_info"]["cat_features_hash"]
    return {entry["value"]: entry["hash"] for entry in table}
