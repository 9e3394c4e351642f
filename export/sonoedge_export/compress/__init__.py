"""Quantizing a traced graph to INT8."""
