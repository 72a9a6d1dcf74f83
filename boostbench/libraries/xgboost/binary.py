"""XGBoost's old binary format, restated in the layout of its JSON.

Before 2.1, `save_model` wrote it for every suffix but .json and .ubj. Releases from 3.1 on cannot
open it. It is a run of little-endian C structs, and holds no names and no categories.
"""

import json
from typing import Any

import numpy as np

from reference_impl.model import require

MARK = b"binf"
# The structs' sizes in 32-bit words. Most of each is reserved.
_LEARNER_WORDS, _BOOSTER_WORDS, _TREE_WORDS, _LINEAR_WORDS = 34, 40, 37, 34
_NODE = [("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("index", "<u4"), ("value", "<f4")]
_STATISTICS = [("gain", "<f4"), ("cover", "<f4"), ("weight", "<f4"), ("n_leaves", "<i4")]
_DEFAULT_LEFT = 1 << 31  # the top bit of a node's index


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.at = content, len(MARK)

    def array(self, dtype: Any, count: int) -> Any:
        size = np.dtype(dtype).itemsize * int(count)
        require(0 <= size <= len(self.content) - self.at, "it ends too soon")
        self.at += size
        return np.frombuffer(self.content, dtype, count, self.at - size)

    def count(self) -> int:
        return int(self.array("<u8", 1)[0])

    def text(self) -> str:
        return self.array("u1", self.count()).tobytes().decode()


def read_binary(content: bytes) -> dict[str, Any]:
    reader = _Reader(content)
    header = reader.array("<i4", _LEARNER_WORDS)
    n_features, n_classes, has_attributes, _, major, minor, n_targets, averages = header[
        1:9
    ].tolist()
    objective, booster = {"name": reader.text()}, _booster(reader, name=reader.text())
    n_attributes = reader.count() if has_attributes else 0
    attributes = {reader.text(): reader.text() for _ in range(n_attributes)}
    sizes = {
        "base_score": f"{header.view('<f4')[0]:.9E}",
        "num_feature": str(n_features),
        "num_class": str(n_classes),
        "num_target": str(max(n_targets, 1)),
    }
    if (major, minor) >= (1, 7):
        sizes["boost_from_average"] = str(averages)
    learner = {
        "learner_model_param": sizes,
        "objective": json.loads(attributes["objective"])
        if "objective" in attributes
        else objective,
        "gradient_booster": booster,
    }
    return {"learner": learner, "version": [major, minor, 0]}


def _booster(reader: _Reader, name: str) -> dict[str, Any]:
    if name == "gblinear":
        reader.array("<i4", _LINEAR_WORDS)
        return {"name": name, "model": {"weights": reader.array("<f4", reader.count()).tolist()}}
    n_trees, n_parallel = reader.array("<i4", _BOOSTER_WORDS)[:2].tolist()
    model = {
        "gbtree_model_param": {"num_trees": str(n_trees), "num_parallel_tree": str(n_parallel)},
        "trees": [_tree(reader) | {"id": number} for number in range(n_trees)],
        "tree_info": reader.array("<i4", n_trees).tolist(),
    }
    if name != "dart":
        return {"name": name, "model": model}
    weights = reader.array("<f4", reader.count()).tolist()
    return {"name": name, "gbtree": {"name": "gbtree", "model": model}, "weight_drop": weights}


def _tree(reader: _Reader) -> dict[str, Any]:
    header = reader.array("<i4", _TREE_WORDS)
    nodes, statistics = reader.array(_NODE, header[1]), reader.array(_STATISTICS, header[1])
    columns = {
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["index"] % _DEFAULT_LEFT,
        "default_left": nodes["index"] >= _DEFAULT_LEFT,
        "split_conditions": nodes["value"],
        "loss_changes": statistics["gain"],
        "sum_hessian": statistics["cover"],
        "base_weights": statistics["weight"],
    }
    lists = {name: column.tolist() for name, column in columns.items()}
    return lists | {"tree_param": {"size_leaf_vector": str(header[5])}}
