"""A result as text and pictures."""
