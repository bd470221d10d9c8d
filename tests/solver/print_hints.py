"""Print the hints along a solution, asked for forwards (argument 1) or backwards (-1)."""

import itertools
import sys

import fcgym

start = fcgym.Board.from_deal(617)
moves = fcgym.solve(start, short=True).moves[:30]
boards = list(itertools.accumulate(moves, fcgym.Board.play, initial=start))
hints = {board: str(fcgym.hint(board)) for board in boards[:: int(sys.argv[1])]}
print([hints[board] for board in boards])
