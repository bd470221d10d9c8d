"""DAgger: imitation that also asks the solver about the positions of the network's own games."""

import numpy as np

from fcgym import GameBatch
from fcgym.env import N_ACTIONS
from fcgym_agents.layout import Array
from fcgym_agents.training.imitation import (
    NO_ACTION,
    Dataset,
    Imitation,
    demonstrations,
    for_the_solver,
    joined,
    labelled,
)

LOST_DISTANCE = 60
"""The distance taught for a position that cannot be won: farther than nearly any that can."""
_VERDICT_NODES = 1000
_LONGEST_GAME = 80
_LAST_MOVES = 10
_STEPS_FOLLOWED = 6


class DAgger(Imitation):
    def gather(self, games: GameBatch) -> Dataset:
        half = len(games) // 2
        width = self.config.teacher.beam_width
        visited = for_the_solver(self._visits(games.take(slice(half))))
        verdicts = visited.solve(_VERDICT_NODES)
        hopeless = visited.take(verdicts.unsolvable)
        openings = demonstrations(visited.take(verdicts.solvable), width, _STEPS_FOLLOWED)
        no_actions = np.full(len(hopeless), NO_ACTION)
        return joined(
            [
                labelled(hopeless, no_actions, np.full(len(hopeless), LOST_DISTANCE)),
                openings._replace(fatal=_fatal_moves(openings.games)),
                demonstrations(for_the_solver(games.take(slice(half, None))), width),
            ]
        )

    def _visits(self, games: GameBatch) -> GameBatch:
        """Let the network play, and pick a position of each game and one near each loss's end."""
        visited = [games.take([])]
        owners = [np.empty(0, np.int64)]

        def choose(playing: GameBatch, rows: Array) -> Array:
            visited.append(playing.take(slice(None)))
            owners.append(rows)
            return self.predict(playing.observe(), playing.masks()).sample().cpu().numpy()

        games.play_out(choose, _LONGEST_GAME)
        played = games.steps > 0
        lengths, lost = games.steps[played], ~games.won[played]
        last = np.cumsum(lengths) - 1
        anywhere = last - self.rng.integers(lengths)
        near_the_end = (last - self.rng.integers(np.minimum(lengths, _LAST_MOVES)))[lost]
        by_game = np.argsort(np.concatenate(owners), kind="stable")
        return GameBatch.concatenate(visited).take(by_game[[*anywhere, *near_the_end]])


def _fatal_moves(games: GameBatch) -> Array:
    """Only positions with little room are examined: in the others, a fatal one is rare."""
    room = [board.cells.count(None) + board.columns.count(()) for board in games.boards]
    tight = np.flatnonzero(np.array(room) <= 2)
    parents, actions, children, _ = games.take(tight).children()
    fatal = np.zeros((len(games), N_ACTIONS), np.bool_)
    fatal[tight[parents], actions] = children.solve(_VERDICT_NODES // 10).unsolvable
    return fatal
