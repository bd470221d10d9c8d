"""Cards, moves, boards and games, and their text formats."""
