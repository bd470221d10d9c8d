"""FreeCell for language models: the game as text, and puzzles with exact rewards."""

from fcgym.llm.game import Reply
from fcgym.llm.making import puzzles
from fcgym.llm.scoring import reward, score
from fcgym.llm.wrapper import TextWrapper

__all__ = ["Reply", "TextWrapper", "puzzles", "reward", "score"]
