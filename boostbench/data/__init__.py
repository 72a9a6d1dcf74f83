"""From a table to the matrices that a library is given: table → Dataset → Split → Matrix."""

from boostbench.data.dataset import Column, Dataset, Task
from boostbench.data.encoding import Matrix, encode
from boostbench.data.generated import generate
from boostbench.data.sources import BUILT_IN, load_dataset, load_table
from boostbench.data.splits import Split, folds, holdout

__all__ = [
    "BUILT_IN",
    "Column",
    "Dataset",
    "Matrix",
    "Split",
    "Task",
    "encode",
    "folds",
    "generate",
    "holdout",
    "load_dataset",
    "load_table",
]
