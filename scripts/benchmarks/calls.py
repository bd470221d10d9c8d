"""The calls that users make in loops. Each is timed in CPU time, beside a yardstick."""

import copy
import pickle
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import fcgym
from benchmarks.env import ENV_ID
from benchmarks.timing import ROUNDS, fcgym_command, timed
from fcgym.env import TextWrapper
from fcgym.game.move import pack_all
from fcgym.game.replay import replay_packed

Cost = Callable[[], float]
"""Runs a case, and returns the CPU seconds of one call."""
_DEALS = range(1, 21)


def cost_of(call: Callable[[], object], repeats: int, calls_in_it: int = 1) -> Cost:
    def run() -> float:
        started = time.process_time()
        for _ in range(repeats):
            call()
        return (time.process_time() - started) / (repeats * calls_in_it)

    return run


def compare_costs(cases: Mapping[str, Cost], rounds: int = ROUNDS) -> None:
    """The first case is the yardstick. The cases take turns, after one round to warm up."""
    runs = np.array([[cost() for cost in cases.values()] for _ in range(rounds + 1)])[1:]
    ratios = np.median(runs / runs[:, :1], axis=0)
    print()
    for name, seconds, ratio in zip(cases, np.median(runs, axis=0), ratios, strict=True):
        print(f"  {name:44}{1e6 * seconds:14,.1f} us{ratio:9.2f}")


def steps(repeats: int = 10, reply: str | None = None, **options: Any) -> Cost:
    """Time env steps along the solver's wins, as text if there is a `reply`. Resets are untimed."""
    env = gym.make(ENV_ID, **options)
    games: dict[int, list[Any]] = {}
    for deal, solution in zip(_DEALS, fcgym.GameBatch.from_deals(_DEALS).solve(), strict=True):
        game = games[deal] = []
        env.reset(options={"deal": deal})
        for action in solution.actions:
            move = env.get_wrapper_attr("board").move(action)
            game.append(reply.replace("MOVE", str(move)) if reply else action)
            env.step(action)
    wrapped = TextWrapper(env, chat=reply != "MOVE") if reply else env

    def run() -> float:
        seconds = 0.0
        for deal in [*games] * repeats:
            wrapped.reset(options={"deal": deal})
            started = time.process_time()
            for action in games[deal]:
                wrapped.step(action)
            seconds += time.process_time() - started
        return seconds / (repeats * sum(map(len, games.values())))

    return run


def in_mid_game(env_id: str, **options: Any) -> Any:
    env = gym.make(env_id, **options)
    _, info = env.reset(seed=0)
    for _ in range(3):
        info = env.step(np.argmax(info.get("action_mask", 0)))[4]
    return env


def through_pickle(thing: Any) -> Any:
    return pickle.loads(pickle.dumps(thing))


def copy_and_step(clone: Callable[[Any], Any], env_id: str, **options: Any) -> Cost:
    env = in_mid_game(env_id, **options)
    action = np.argmax(env.unwrapped.action_masks()) if "FreeCell" in env_id else 0
    return cost_of(lambda: clone(env).step(action), 100)


def copying() -> None:
    for name, clone in ("deepcopy", copy.deepcopy), ("pickle", through_pickle):
        cases = {
            f"{name} and a step, CartPole": copy_and_step(clone, "CartPole-v1"),
            "FreeCell": copy_and_step(clone, ENV_ID),
            "FreeCell-1Cell-v1": copy_and_step(clone, "fcgym:FreeCell-1Cell-v1"),
            "with a render mode": copy_and_step(clone, ENV_ID, render_mode="rgb_array"),
        }
        compare_costs(cases)


def stepping() -> None:
    board = in_mid_game(ENV_ID).unwrapped.board
    cases = {
        "an env step": steps(),
        "with a render mode": steps(render_mode="rgb_array"),
        "with a reward function": steps(2, reward=lambda _, after: after.cards_home),
        "TextWrapper.step": steps(1, "MOVE"),
        "with chat": steps(1, r"That frees a low card. \boxed{MOVE}"),
        "a Board's copy": cost_of(lambda: copy.copy(board), 1000),
        "a Board's pickle": cost_of(lambda: through_pickle(board), 300),
    }
    compare_costs(cases, rounds=15)


def drawing() -> None:
    from fcgym.render import draw_board
    from fcgym.render.animation import as_gif, scenes_of
    from fcgym.render.frames import frames_of

    env, start = in_mid_game(ENV_ID, render_mode="rgb_array"), fcgym.Board.from_deal(617)
    board = env.unwrapped.board
    scenes = scenes_of(frames_of(start, fcgym.solve(start).moves, "deal 617", "won"))
    cases = {
        "render()": cost_of(env.render, 30),
        "draw_board": cost_of(lambda: draw_board(board), 30),
        "a GIF's frame": cost_of(lambda: as_gif(scenes, 2), 1, len(scenes)),
    }
    compare_costs(cases)


def replaying() -> None:
    start = fcgym.Board.from_deal(617)
    moves = fcgym.solve(start).moves
    packed = pack_all(moves)
    cases = {
        "replay_packed": cost_of(lambda: replay_packed(start, packed), 200),
        "replay": cost_of(lambda: fcgym.replay(start, moves), 100),
    }
    compare_costs(cases)

    games = fcgym.GameBatch(1000, seed=0)
    stored = games.state_dict()
    cases = {
        "dealing 1,000 games": cost_of(lambda: fcgym.GameBatch.from_deals(range(1, 1001)), 10),
        "load_state_dict": cost_of(lambda: games.load_state_dict(stored), 1),
    }
    compare_costs(cases)


def verifying() -> None:
    solve = fcgym_command("solve", "--deals", "1-3000")
    with tempfile.TemporaryDirectory() as folder:
        games = Path(folder, "games.txt")
        lines = timed([*solve, "--json"]).lines
        games.write_text("".join(f"#{line['deal']}\n{line['moves']}\n" for line in lines))
        cases = {
            "fcgym solve, 3,000 deals": lambda: timed(solve).cpu,
            "fcgym verify, their games": lambda: timed(fcgym_command("verify", games)).cpu,
        }
        compare_costs(cases, rounds=3)


def call_costs() -> None:
    print(f"\n{'Calls that are made in loops':46}{'CPU time':>17}{'ratio':>9}")
    for measure in (copying, stepping, drawing, replaying, verifying):
        measure()
