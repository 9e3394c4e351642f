"""What the app keeps: the history, the models, and the ways to back up and recover them."""
