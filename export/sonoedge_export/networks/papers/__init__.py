"""The published designs that a recipe can name."""
