"""R's gbm package."""
