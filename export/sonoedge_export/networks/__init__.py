"""Building networks, loading their weights, and joining them into one graph."""
