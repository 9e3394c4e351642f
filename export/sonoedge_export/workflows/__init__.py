"""Train, export, evaluate and recalibrate. Each shows its progress, and returns its results as a report."""
