"""From what the caller passes to upright images."""
