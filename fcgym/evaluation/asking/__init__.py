"""How agents are called, in games and in puzzles, and how a text agent's replies are kept."""
