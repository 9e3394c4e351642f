"""Proving that each saved graph decides as PyTorch does, and repairing one that does not."""
