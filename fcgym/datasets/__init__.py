"""Jobs that write the solver's solutions, labels and puzzles for many deals to files."""
