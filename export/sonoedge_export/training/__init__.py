"""Training members and students."""
