"""Boards and data that several tests use."""

import hashlib
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import fcgym
from fcgym import Board, Card

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
INPUTS = ROOT / "tests" / "inputs"
ONE_SEED_AND_SLOW_ONES = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))]
IMPOSSIBLE_DEALS = [11982, 146692, 186216, 455889, 495505, 512118, 517776, 781948]


def reference_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the third-party reference data is not at {path}")
    return path


def board_with(*columns, cells="", free_cells=4, home=(0, 0, 0, 0)):
    """These columns come first. The other cards fill the rest, the lowest at the bottom."""
    piles = [[Card.parse(word) for word in column.split()] for column in columns]
    held = [Card.parse(word) for word in cells.split()]
    named = {*held, *(card for pile in piles for card in pile)}
    others = [card for card in range(52) if card not in named and card // 4 >= home[card % 4]]
    n_left = 8 - len(piles)
    piles += [others[i::n_left] for i in range(n_left)]
    return Board(piles, held + [None] * (free_cells - len(held)), home)


def longest_column_board():
    return board_with("AC AD AH 2C 2D 3C KS QH JS TH 9S 8H 7S 6H 5S 4H 3S 2H AS")


def varied_boards(n_games, seed=0):
    """Positions from solved games and random walks off them, so from openings to endings."""
    rng = random.Random(seed)
    for _ in range(n_games):
        cells = rng.choice([0, 1, 2, 3, 4, 4, 4])
        ranks = rng.choice([13, 13, 13, 10, 7] if cells > 1 else [13, 9, 7])
        board = Board.from_deal(rng.randrange(10**6, 2**33), cells, ranks=ranks)
        moves = fcgym.solve(board, max_nodes=2000).moves
        board = fcgym.replay(board, moves[: rng.randrange(len(moves) + 1)])
        for _ in range(25):
            yield board
            if not (legal := board.legal_moves()):
                break
            board = board.play(rng.choice(legal))


def random_actions(rng, masks):
    return (rng.random(np.shape(masks)) * masks).argmax(axis=-1)


def winning_actions(board, take_back=True):
    return list(fcgym.solve(board, take_back).actions)


def tiny(**changes):
    """A config that trains in a moment."""
    from fcgym_agents.training import load_config

    settings = {
        "steps": 1500,
        "env.ranks": 9,
        "ppo.envs": 16,
        "ppo.rollout_steps": 16,
        "teacher": {"games": 16, "beam_width": 4},
        "validation.every": 500,
        "validation.deals": "32001-32010",
    }
    return load_config(**settings | changes)


def mutations(text, seed, rounds=3000):
    rng = random.Random(seed)
    pieces = [
        *'\t|{}[]"\n :-,;#.0159AKTCHSvh♠\x00\ud800²٣ß',
        "Freecells:",
        "Foundations:",
        "10",
        "\n\n",
    ]
    for _ in range(rounds):
        changed = text
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(changed) + 1)
            changed = changed[:start] + rng.choice(pieces) + changed[start + rng.randrange(5) :]
        yield changed
        yield changed.encode(rng.choice(["utf-8", "utf-16"]), "replace")[rng.randrange(2) :]


def golden_episodes(name, options, seed):
    """Three episodes of a fixed player. The digest covers observations, masks and rewards."""
    env, found = gym.make(name, **options), []
    for episode in range(3):
        observation, info = env.reset(seed=None if episode else seed)
        digest, rewards, over = hashlib.sha256(observation.tobytes()), [], False
        while not over:
            legal = np.flatnonzero(info["action_mask"])
            preferred = legal[legal % 5 == 0] if (legal % 5 == 0).any() else legal
            action = preferred[(7 * len(rewards) + 3) ** 2 % 101 % len(preferred)]
            observation, reward, terminated, truncated, info = env.step(action)
            digest.update(observation.tobytes() + info["action_mask"].tobytes())
            digest.update(np.float64(reward).tobytes())
            rewards.append(reward)
            over = terminated or truncated
        outcome = {"deal": info["deal"], "steps": len(rewards), "return": round(sum(rewards), 6)}
        found.append(
            outcome | {"end_reason": info["end_reason"], "digest": digest.hexdigest()[:16]}
        )
    return found


def configs_of(given, overrides, track, tasks):
    """Each task's settings, as the benchmark makes them of a config."""
    from fcgym.evaluation.benchmark.folder import Submission
    from fcgym_agents.benchmarking.configs import enter_config

    submission = Submission("benchmark", track, tasks, 1)
    enter_config(given, overrides, submission, {})
    return submission.configs
