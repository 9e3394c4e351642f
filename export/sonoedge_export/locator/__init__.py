"""The scan locator: its network, what it learns from, and how it is trained and saved."""
