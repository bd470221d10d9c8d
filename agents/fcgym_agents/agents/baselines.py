"""The agents that learn nothing: random, heuristic and solver."""

from collections.abc import Sequence

import numpy as np

from fcgym import Board, GameBatch
from fcgym.arrays import Array
from fcgym.env import (
    CARD_FEATURE_SCALES,
    CARD_FEATURES,
    MAX_STEPS,
    N_CARDS,
    N_KINDS,
    TO_CELL,
    TO_EMPTY_COLUMN,
    TO_HOME,
    TO_MINOR_HOST,
)
from fcgym.evaluation import AgentRecord, Plan
from fcgym_agents.networks.card_tables import BENEATH, BENEATH_SCALE, HOST_OF_ACTION

_SCALES = np.array(CARD_FEATURE_SCALES, np.float32)


class RandomAgent:
    """Plays a uniformly random legal move."""

    observation = "compact"
    record = AgentRecord(is_shipped=True, sees_the_board=False)

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)

    def start(self, deals: Sequence[int]) -> None:
        """Seed an RNG for each game, so that no game depends on the others in its batch."""
        self._rolls = np.array([np.random.default_rng(deal).random(MAX_STEPS) for deal in deals])
        self._steps = np.zeros(len(deals), np.int64)

    def act(self, observations: Array, masks: Array, games: Array | None = None) -> Array:
        if games is None:  # outside the harness
            rolls = self._rng.random(len(masks))
        else:
            rolls = self._rolls[games, self._steps[games] % MAX_STEPS]
            self._steps[games] += 1
        picks = (rolls * masks.sum(axis=1)).astype(np.int64)
        return np.asarray((masks.cumsum(axis=1) > picks[:, None]).argmax(axis=1))


class HeuristicAgent:
    """A player's rules of thumb, with no look-ahead."""

    observation = "cards"
    mask_repeats = True
    record = AgentRecord(is_shipped=True)

    def act(self, observations: Array, masks: Array) -> Array:
        games, actions = np.nonzero(masks)
        scores = np.full(masks.shape, -np.inf)
        scores[games, actions] = _score(observations, games, *np.divmod(actions, N_KINDS))
        return np.asarray(scores.argmax(axis=1))


def _score(observations: Array, games: Array, cards: Array, kinds: Array) -> Array:
    def features(rows: Array) -> dict[str, Array]:
        known = np.clip(rows, 0, N_CARDS - 1)
        values = observations[games, known] * _SCALES * (rows < N_CARDS)[:, None]
        return dict(zip(CARD_FEATURES, values.T, strict=True))

    card = features(cards)
    uncovered = features((observations[games, cards, BENEATH] * BENEATH_SCALE).astype(int))
    onto_card = kinds >= TO_MINOR_HOST
    host = features(HOST_OF_ACTION[N_KINDS * cards + kinds])
    in_column = 1 - card["in_cell"] - card["at_home"]
    is_break = in_column * (1 - card["fitted"] - card["at_base"])
    can_go_on = np.maximum(uncovered["next_home"], uncovered["host_exposure"] == 128)

    # Free the aces and twos, and whatever else the foundations need next.
    score = in_column * (card["nearest_beneath"] == 0) * (4 - 0.5 * uncovered["stuck_beneath"])
    score += 1.5 * in_column * (card["lowest_beneath"] <= 2) + 3 * uncovered["next_home"]
    score += 2 * is_break + 2 * can_go_on + 2 * (uncovered["guests_in_cells"] > 0)
    score += 4 * (kinds == TO_HOME) - 20 * card["at_home"]
    score += onto_card * (
        3 - 6 * card["fitted"] - host["next_home"] - (host["nearest_beneath"] == 0)
    )
    # Spare the cells.
    score += 4 * card["in_cell"] - (kinds == TO_CELL) * (
        3 + 5 / np.maximum(card["free_cells"], 1) + 0.4 * card["host_stuck"].clip(max=4)
    )
    score -= (kinds == TO_CELL) * (card["fitted"] + 0.6 * card["stuck_beneath"])
    # Win an empty column, and do not waste it on one card.
    score += 4 * card["at_base"]
    run_worth = np.minimum(card["cards_above"], 3) + 3 * card["is_king"] + 0.1 * card["rank"]
    return np.asarray(score + (kinds == TO_EMPTY_COLUMN) * (run_worth - 9 - 2 * card["fitted"]))


class SolverAgent:
    """The exact solver, held to the same number of expansions as any searching agent."""

    record = AgentRecord(is_shipped=True)

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> list[Plan]:
        games = GameBatch.from_boards(boards, autoplay=False, take_back=take_back)
        return [Plan(solution.moves, solution.nodes) for solution in games.solve(max_nodes)]
