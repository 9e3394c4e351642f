"""Labelled cases: reading them, dividing them by patient, and turning them into tensors and scores."""
