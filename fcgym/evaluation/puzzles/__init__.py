"""Language models on a file of puzzles: asking, and the results."""
