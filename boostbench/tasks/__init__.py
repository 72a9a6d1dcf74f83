"""What is to be predicted, and how predictions are scored."""

from boostbench.tasks.metrics import METRICS, Metric
from boostbench.tasks.task import (
    BINARY,
    LOSSES,
    MULTICLASS,
    RANKING,
    REGRESSION,
    Task,
    task_for,
    task_of_loss,
)

__all__ = [
    "BINARY",
    "LOSSES",
    "METRICS",
    "MULTICLASS",
    "RANKING",
    "REGRESSION",
    "Metric",
    "Task",
    "task_for",
    "task_of_loss",
]
