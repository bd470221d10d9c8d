"""Run each argument as a command while no optional library can be imported."""

# ruff: noqa: E402

import sys

OPTIONAL = [
    "torch",
    "stable_baselines3",
    "sb3_contrib",
    "pygame",
    "matplotlib",
    "PIL",
    "ray",
    "pandas",
    "jax",
    "openai",
]
sys.modules.update(dict.fromkeys(OPTIONAL))
import gymnasium as gym

env = gym.make("fcgym:FreeCell-v0", render_mode="rgb_array").unwrapped
env.reset()
import fcgym.play.controller  # noqa: F401
from fcgym.cli.main import main

for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stop:
        print("exit", stop.code)
