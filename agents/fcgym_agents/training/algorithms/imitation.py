"""Imitation: learn the moves of the solver's short solutions, and how many are left."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env import N_ACTIONS
from fcgym_agents.training.config import Config
from fcgym_agents.training.trainer import Trainer, means, refuse_win_rates

_DISTANCE_WEIGHT = 0.1
NO_ACTION = -1

# DAgger's
LOST_DISTANCE = 60
"""The distance taught for a position that cannot be won: farther than nearly any that can."""
_VERDICT_NODES = 1000
_LONGEST_GAME = 80
_LAST_MOVES = 10
_STEPS_FOLLOWED = 6


class Dataset(NamedTuple):
    games: GameBatch
    actions: Array
    """int64 (n,): the teacher's move, or NO_ACTION."""
    distances: Array
    """int64 (n,)"""
    fatal: Array
    """bool (n, 260): the moves that are proved to lose."""


def labelled(games: GameBatch, actions: Array, distances: Array) -> Dataset:
    return Dataset(games, actions, distances, np.zeros((len(games), N_ACTIONS), np.bool_))


def joined(parts: Sequence[Dataset]) -> Dataset:
    games, *labels = zip(*parts, strict=True)
    return Dataset(GameBatch.concatenate(games), *map(np.concatenate, labels))


def for_the_solver(games: GameBatch) -> GameBatch:
    """Return the games without the repeat mask or a custom reward, which the solver ignores."""
    return games.with_options(mask_repeats=False, reward="sparse")


def demonstrations(roots: GameBatch, beam_width: int, first: int | None = None) -> Dataset:
    """The positions along the beam search's win from each root, or only the `first` few."""
    wins = roots.solve(beam_width=beam_width)
    games, table, lengths = roots, wins.actions, wins.lengths
    parts = [labelled(roots.take([]), lengths[:0], lengths[:0])]
    for step in range(table[:, :first].shape[1]):
        going_on = lengths > step
        games, table, lengths = games.take(going_on), table[going_on], lengths[going_on]
        parts.append(labelled(games.take(slice(None)), table[:, step], lengths - step))
        games.step(table[:, step])
    return joined(parts)


class Imitation(Trainer):
    """Behaviour cloning from the solver's beam search, configured by the section `teacher`."""

    learns_distances = True

    @classmethod
    def check(cls, config: Config) -> None:
        super().check(config)
        refuse_win_rates(config)

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        dataset = self.gather(self.curriculum.new_games(self.config.teacher.games))
        if not len(dataset.games):
            raise ValueError(
                "the teacher found nothing to teach: these deals are lost, or won as dealt"
            )
        # Take-backs are unmasked even if the teacher makes none, so that they learn to rank low.
        dataset = dataset._replace(games=dataset.games.with_options(take_back=True))
        rows = np.arange(len(dataset.games))
        logged = [self._learn(dataset, batch) for batch in self.minibatches(rows)]
        return len(rows), means(logged)

    def gather(self, games: GameBatch) -> Dataset:
        return demonstrations(for_the_solver(games), self.config.teacher.beam_width)

    def _learn(self, dataset: Dataset, rows: Array) -> dict[str, float]:
        games = dataset.games.take(rows)
        output = self.forward(games.observe(), games.masks())
        actions, distances, fatal = (self.tensor(labels[rows]) for labels in dataset[1:])
        risk = (output.probabilities() * fatal).sum(dim=1).clamp(max=0.999)
        terms = {
            "move_loss": -(output.log_prob(actions.clamp(min=0)) * (actions != NO_ACTION)).mean(),
            "distance_loss": functional.smooth_l1_loss(output.distances, distances.float(), beta=4),
            "verdict_loss": -torch.log1p(-risk).mean(),
        }
        self.descend(
            terms["move_loss"]
            + _DISTANCE_WEIGHT * terms["distance_loss"]
            + self.config.teacher.verdict_weight * terms["verdict_loss"]
        )
        return {name: term.item() for name, term in terms.items()}


class DAgger(Imitation):
    """Imitation that also asks the solver about the positions of the network's own games."""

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
    """Return bool (n, 260): moves proved to lose. Roomy positions, with few, are skipped."""
    room = [board.cells.count(None) + board.columns.count(()) for board in games.boards]
    tight = np.flatnonzero(np.array(room) <= 2)
    parents, actions, children, _ = games.take(tight).children()
    fatal = np.zeros((len(games), N_ACTIONS), np.bool_)
    fatal[tight[parents], actions] = children.solve(_VERDICT_NODES // 10).unsolvable
    return fatal
