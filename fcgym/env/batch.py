"""The state of many episodes, and the calls into their kernels. Every env is a view of one."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fcgym.env.observations import encoding_named
from fcgym.env.options import Options
from fcgym.errors import IllegalMoveError, whole_number
from fcgym.game.board import Board, board_at, legal_masks
from fcgym.game.deals import Deals, checked_deal
from fcgym.game.game import STRAIGHT_HOME_AGAIN
from fcgym.game.refusals import why_not_an_action
from fcgym.kernels import episodes
from fcgym.kernels.dealing import SHUFFLE
from fcgym.kernels.jit import Array
from fcgym.kernels.position import POSITION
from fcgym.kernels.rules import N_ACTIONS
from fcgym.solver.solvable import MAX_MISSES, are_solved, daily_deal

NO_STEP_LIMIT = 2**62
_FIRST_SEEN_SIZE = 304
_WHOLE = slice(None)


class Report(NamedTuple):
    """What the games show after a step or a reset. The kernels name the rows of the last two."""

    observations: Array
    rewards: Array
    masks: Array
    flags: Array
    numbers: Array


class Batch:
    def __init__(
        self, size: int, options: Options, max_steps: int | None = None, resets_itself: bool = False
    ) -> None:
        self.size = size
        self.options = options
        self.encoding = encoding_named(options.observation)
        self.pool = _pool(options)
        self.positions = np.zeros(size, POSITION)
        self.episodes = np.zeros(size, episodes.EPISODE)
        settings = {
            "max_steps": max_steps or NO_STEP_LIMIT,
            "n_cells": options.free_cells,
            "ranks": options.ranks,
            "autoplay": options.autoplay,
            "take_back": options.take_back,
            "mask_repeats": options.mask_repeats,
            "progress_reward": options.reward == "progress",
            "illegal_terminates": options.illegal_action == "terminate",
            "resets_itself": resets_itself,
        }
        for name, value in settings.items():
            self.episodes[name] = value
        self.seen = np.zeros((size, _FIRST_SEEN_SIZE if options.mask_repeats else 0), np.int64)
        self._seen_can_fill = options.mask_repeats and settings["max_steps"] >= _FIRST_SEEN_SIZE
        self.episodes["state"] = np.random.PCG64().random_raw(size)

    def seed(self, index: int, seed: int) -> None:
        """A seed's stream is part of the env's version: see the golden trajectories."""
        sequence = np.random.SeedSequence(whole_number("seed", seed, 0))
        self.episodes["state"][index] = sequence.generate_state(1, np.uint64)[0]

    def request(self, options: Mapping[str, Any]) -> int | Board:
        """Check one game's reset options, and say what they ask for."""
        for name in options:
            if name not in ("deal", "board"):
                raise ValueError(f"unknown reset option {name!r}; the options are deal and board")
        deal, board = options.get("deal"), options.get("board")
        if board is None:
            return episodes.DRAW if deal is None else checked_deal(deal)
        if deal is not None:
            raise ValueError("reset takes a deal or a board, not both")
        n_cells = self.options.free_cells
        if not isinstance(board, Board):
            return Board.parse(board, n_cells)
        if board.free_cells != n_cells:
            raise ValueError(f"the board has {board.free_cells} cells, but the env has {n_cells}")
        return board

    def reset(self, requests: Array, boards: Mapping[int, Board] | None = None) -> None:
        """Start the games anew. A request is a deal number, DRAW, KEEP_POSITION or SKIP."""
        for index, board in (boards or {}).items():
            self.positions[index : index + 1] = board._position
            requests[index] = episodes.KEEP_POSITION
        episodes.reset_many(self.positions, self.episodes, self.seen, self.pool, requests)
        if self.options.solvable_only:
            self.redraw_unsolved(np.flatnonzero(requests == episodes.DRAW))

    def reset_where(self, chosen: Array) -> None:
        self.reset(np.where(chosen, episodes.DRAW, episodes.SKIP))

    def redraw_unsolved(self, fresh: Array) -> None:
        for _ in range(MAX_MISSES):
            fresh = fresh[~are_solved(self.positions.take(fresh), self.options.take_back)]
            if not len(fresh):
                return
            requests = np.full(self.size, episodes.SKIP)
            requests[fresh] = episodes.DRAW
            episodes.reset_many(self.positions, self.episodes, self.seen, self.pool, requests)
        raise ValueError(f"solvable_only: none of {MAX_MISSES} deals in a row could be solved")

    def checked_actions(self, actions: Any) -> Array:
        """Refuse a bad batch of actions before any game moves."""
        given = np.asarray(actions)
        if given.shape != (self.size,) or given.dtype.kind not in "iu":
            raise ValueError(
                f"expected {self.size} integer actions, not {given.dtype} of shape {given.shape}"
            )
        checked = np.require(given, np.int64, ["C", "W"])
        refuse_illegal = self.options.illegal_action == "raise"
        index = episodes.first_refused(self.episodes, checked, refuse_illegal)
        if index >= 0:
            action = whole_number("an action", given[index].item(), 0, N_ACTIONS - 1)
            where = f" in env {index}" if self.size > 1 else ""
            raise IllegalMoveError(f"action {action}{where}: {self.why_illegal(index, action)}")
        if self._seen_can_fill:
            self.make_room(self.episodes["n_seen"].max())
        return checked

    def make_room(self, n_seen: int) -> None:
        if n_seen >= self.seen.shape[1]:
            self.seen = np.hstack([self.seen, np.zeros_like(self.seen)])

    def why_illegal(self, index: int, action: int) -> str:
        board, take_back = self.board(index), self.options.take_back
        if legal_masks(board._position, take_back, self.options.autoplay)[0, action]:
            return "that position has come up before, and mask_repeats is on"
        if legal_masks(board._position, take_back, autoplay=False)[0, action]:
            return STRAIGHT_HOME_AGAIN
        return why_not_an_action(board, action, take_back)

    def board(self, index: int) -> Board:
        return board_at(self.positions, index)

    def new_report(self) -> Report:
        return Report(
            np.empty((self.size, *self.encoding.shape), self.encoding.dtype),
            np.empty(self.size),
            np.empty((self.size, N_ACTIONS), np.int8),
            np.empty((episodes.N_FLAGS, self.size), np.bool_),
            np.empty((episodes.N_NUMBERS, self.size), np.int64),
        )

    def step(self, actions: Array, rewards: Array, part: slice = _WHOLE) -> None:
        games = self.positions[part], self.episodes[part], self.seen[part]
        episodes.step_many(*games, self.pool, actions[part], rewards[part])

    def describe(self, report: Report, part: slice = _WHOLE) -> Report:
        """Fill in a report, apart from its rewards."""
        positions, masks = self.positions[part], report.masks[part]
        first = part.start or 0
        episodes.report_many(
            positions, self.episodes[part], first, masks, report.flags, report.numbers
        )
        self.encoding.write(positions, report.observations[part])
        return report

    def masks(self) -> Array:
        masks = np.empty((self.size, N_ACTIONS), np.bool_)
        episodes.write_masks(self.episodes, masks)
        return masks

    def select(self, indices: Array) -> "Batch":
        """A copy of some of the games."""
        chosen = copy.copy(self)
        chosen.size = len(indices)
        chosen.positions = self.positions.take(indices)
        chosen.episodes = self.episodes.take(indices)
        chosen.seen = self.seen.take(indices, axis=0)
        return chosen

    def restart_finished(self, report: Report) -> tuple[Array, Report | None]:
        """Reset the games that have just ended, and put their new start in the report.

        Return their indices and their last report. Rewards and the two end flags stay.
        """
        done = report.flags[episodes.TERMINATED] | report.flags[episodes.TRUNCATED]
        finished = np.flatnonzero(done)
        if not len(finished):
            return finished, None
        observations, rewards, masks, flags, numbers = report
        last = Report(
            observations[finished],
            rewards[finished],
            masks[finished],
            flags[:, finished],
            numbers[:, finished],
        )
        self.reset_where(done)
        restarted = self.select(finished)
        first = restarted.describe(restarted.new_report())
        observations[finished], masks[finished] = first.observations, first.masks
        flags[episodes.IS_SUCCESS :, finished] = first.flags[episodes.IS_SUCCESS :]
        numbers[:, finished] = first.numbers
        return finished, last


def _pool(options: Options) -> Array:
    deals = options.deals
    if isinstance(deals, str) and deals == "random":
        return np.array([[SHUFFLE, 0]], np.int64)
    if isinstance(deals, str) and deals == "daily":
        deals = daily_deal(free_cells=options.free_cells, ranks=options.ranks)
    return Deals.parse(deals).pool()


def info_arrays(report: Report) -> dict[str, Array]:
    return {
        "action_mask": report.masks,
        "is_success": report.flags[episodes.IS_SUCCESS],
        "deal": report.numbers[episodes.DEAL],
        "cards_home": report.numbers[episodes.CARDS_HOME],
        "end_reason": report.numbers[episodes.END_REASON],
        "illegal_action": report.flags[episodes.ILLEGAL],
    }
