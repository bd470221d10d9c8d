"""Cards, moves, boards and games, and the text that stands for them."""
