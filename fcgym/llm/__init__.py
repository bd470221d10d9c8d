"""FreeCell for language models: the game as text, and puzzles with exact rewards."""

from fcgym.env.text.game import Reply
from fcgym.env.wrappers import TextWrapper
from fcgym.llm.generate import puzzles
from fcgym.llm.scoring import reward, score

__all__ = ["Reply", "TextWrapper", "puzzles", "reward", "score"]
