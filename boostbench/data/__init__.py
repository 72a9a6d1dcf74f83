"""From a table to the matrices that a library is given: table → Dataset → Split → Matrix."""

from boostbench.data.columns import Column
from boostbench.data.dataset import Dataset
from boostbench.data.encoding import Matrix, encode
from boostbench.data.generated import generate
from boostbench.data.messages import DataWarning
from boostbench.data.options import TableOptions
from boostbench.data.sources import BUILT_IN, Source, load_dataset, load_table
from boostbench.data.splits import Split, folds, holdout, inner_folds, plan_splits, scoring_blocks
from boostbench.data.validation import check_dataset
from boostbench.tasks import Task

__all__ = [
    "BUILT_IN",
    "Column",
    "DataWarning",
    "Dataset",
    "Matrix",
    "Source",
    "Split",
    "TableOptions",
    "Task",
    "check_dataset",
    "encode",
    "folds",
    "generate",
    "holdout",
    "inner_folds",
    "load_dataset",
    "load_table",
    "plan_splits",
    "scoring_blocks",
]
