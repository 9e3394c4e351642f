"""What a bundle holds beside its graphs: the card and the known answers."""
