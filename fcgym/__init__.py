"""FreeCell as a reinforcement-learning environment, with its boards, moves and exact solver.

Importing `fcgym` registers its environment ids with Gymnasium.
"""

from fcgym import gymnasium_version  # noqa: F401 (it must come before the envs)
from fcgym.env import tasks as _tasks
from fcgym.env.batch import Branches, GameBatch
from fcgym.errors import IllegalMoveError, InvalidBoardError, InvalidMoveError
from fcgym.game.board import Board
from fcgym.game.card import Card
from fcgym.game.deals import Deals
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.formats.solutions import WrittenGame, read_games
from fcgym.game.game import Game
from fcgym.game.move import Move, format_moves
from fcgym.game.replay import replay, single_card_moves, spell_out
from fcgym.game.rules import Rules
from fcgym.solver.hints import Rescue, hint, rescue
from fcgym.solver.solve import Solution, Solutions, move_verdicts, solve
from fcgym.usage import Usage
from fcgym.version import __version__

__all__ = [
    "Board",
    "Branches",
    "Card",
    "Deals",
    "Game",
    "GameBatch",
    "IllegalMoveError",
    "InvalidBoardError",
    "InvalidMoveError",
    "Move",
    "Rescue",
    "Rules",
    "Solution",
    "Solutions",
    "Usage",
    "WrittenGame",
    "__version__",
    "format_moves",
    "hint",
    "move_verdicts",
    "parse_moves",
    "read_games",
    "replay",
    "rescue",
    "single_card_moves",
    "solve",
    "spell_out",
]

_tasks.register()
