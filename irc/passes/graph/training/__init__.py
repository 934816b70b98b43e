"""From a model or a loss to a step of training or validation, on one process or several."""
