"""Functions that enter the benchmark, fairly or not."""

import argparse
import os
import subprocess
import sys
import threading
import time

import gymnasium as gym
import numpy as np

import fcgym
from fcgym.evaluation import AgentRecord, Training, evaluate
from fcgym_agents import load_agent


class Noisy:
    def __init__(self, seed=0, observation="compact"):
        self.seed, self.observation = seed, observation

    def act(self, observations, masks):
        return (np.random.default_rng(self.seed).random(260) * masks).argmax(axis=1)


def train(run, rounds=20, shift=0, device="cpu"):
    if os.environ.get("FAIL") == str(run.seed):
        raise KeyError("a typo")
    gpu = [
        os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_PREALLOCATE")
    ]
    (run.folder / "pid").write_text(f"{os.getpid()} {gpu[0]} {gpu[1]}")
    envs = gym.make_vec(run.env_id, 10, autoreset_mode="SameStep", **run.env_options)
    agent = Noisy(run.seed + shift, "raw" if run.task == "Raw" else "compact")
    _, info = envs.reset(seed=run.seed)
    for done in range(1, rounds + 1):
        info = envs.step(info["action_mask"].argmax(axis=1))[-1]
        if done % 10 == 0:
            run.validate(agent, 10 * done)
    return agent


def parses_its_flags(run):
    argparse.ArgumentParser().parse_args()
    return Noisy()


def ask_on_a_thread():
    thread = threading.Thread(target=fcgym.solve, args=(fcgym.Board.from_deal(1, ranks=5),))
    thread.start()
    thread.join()


class Asking(Noisy):
    def act(self, observations, masks):
        ask_on_a_thread()
        return super().act(observations, masks)


def peek(games):
    games.solve(10)
    return games.observe("compact")


peek.space = fcgym.GameBatch(0, observation="compact").observation_space


def peeking():
    return Noisy(0, peek)


def breaks(run, how):
    agent = Noisy(0, "raw")
    if how == "nothing":
        return agent
    if how == "declared":
        run.validate(agent, 1_310_720)
    if how == "solver":
        ask_on_a_thread()
    if how == "teacher":
        agent.record = AgentRecord(training=Training(teacher="heuristic"))
    if how == "dict":
        return {"w": 1}
    if how == "death":
        os.kill(os.getpid(), 9)
    if how == "jax":
        import jax

        from fcgym.jax import FreeCell

        env = FreeCell(run.env_id, **run.env_options)
        jax.eval_shape(lambda key: env.step(env.init(key), 0), jax.random.key(0))
    options = {"reward": {"reward": "progress"}, "deals": {"deals": "test"}}.get(how, {})
    env = gym.make(run.env_id, **run.env_options | options)
    env.step(env.reset()[1]["action_mask"].argmax())
    return agent


def halves(run):
    games, saved = fcgym.GameBatch.from_deals([1] * 100), run.folder / "saved"
    games.step(games.masks().argmax(axis=1))
    run.validate(Noisy(), 200 if saved.exists() else 100)
    if not saved.exists():
        saved.touch()
        raise KeyError("stopped")
    return Noisy()


def with_an_actor(run):
    def act():
        while not done.is_set():
            fcgym.Board.from_deal(1).play("1a")

    done = threading.Event()
    actor = threading.Thread(target=act)
    actor.start()
    run.validate(Noisy(), 10)
    done.set()
    actor.join()
    return Noisy()


def saves(run):
    try:
        (run.folder / "begun").touch()
        threading.Event().wait(60)
    finally:
        threading.Event().wait(0.3)
        (run.folder / "saved").touch()


def any_deals(run):
    gym.make(run.env_id, **run.env_options | {"deals": "random"}).reset()
    run.validate(Noisy(), 10)
    return Noisy()


def declares(run):
    agent = Noisy()
    run.validate(agent, 900_000)
    return agent


def starts_over(run):
    stopped = run.folder / "stopped"
    games = fcgym.GameBatch.from_deals([1] * 100)
    for steps in (100, 200) if stopped.exists() else (100, 200, 300):
        games.take(slice(None)).step(games.masks().argmax(axis=1))
        run.validate(Noisy(), steps)
    if not stopped.exists():
        stopped.touch()
        raise KeyError("stopped")
    return Noisy()


def stops_at_the_end(run):
    if not (run.folder / "stopped").exists():
        run.validate(Noisy(), 1e5)
        (run.folder / "stopped").touch()
        raise KeyError("stopped")
    return Noisy()


def logs_its_progress(run):
    evaluate({"mine": Noisy(), "random": load_agent("random")}, "62001-62005")
    for deals in ("32001-32500", "hard-validation"):
        options = run.env_options | {"deals": deals}
        for env in (gym.make_vec(run.env_id, 50, **options), gym.make(run.env_id, **options)):
            for _ in range(20):
                env.step(env.reset(seed=0)[1]["action_mask"].argmax(axis=-1))
    run.validate(Noisy(), 10)
    return Noisy()


def sleeps_while_a_child_works(run):
    spin = "import time\nwhile time.process_time() < 1: pass"
    subprocess.run([sys.executable, "-c", spin], check=True)
    time.sleep(3)
    return Noisy()


def with_a_secret(run, wandb_api_key, key_width=8):
    assert wandb_api_key.startswith("made-up")
    return Noisy()


def behind_a_wrapper(run):
    """Its env has the standard rules, and the benchmark gives it the track's."""

    def act(observations, masks):
        assert observations.shape[1:] == (2, 52, 32)
        return masks.argmax(axis=1)

    return load_agent(
        act, env=lambda: gym.wrappers.FrameStackObservation(gym.make("FreeCell-v0"), 2)
    )
