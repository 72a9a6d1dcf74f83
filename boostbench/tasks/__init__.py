"""What is to be predicted, and how predictions are scored."""

from boostbench.tasks.metrics import METRICS, Metric
from boostbench.tasks.task import BINARY, MULTICLASS, REGRESSION, Task, task_for

__all__ = ["BINARY", "METRICS", "MULTICLASS", "REGRESSION", "Metric", "Task", "task_for"]
