"""One still, from its file to the crop that the model reads."""
