"""The game as text: prompts, the reader of replies, and a game turn by turn."""
