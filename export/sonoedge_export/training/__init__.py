"""The training loop and the augmenter, and how members and students learn with them."""
