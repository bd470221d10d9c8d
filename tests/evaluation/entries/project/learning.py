"""A user's script, which changes a setting before it imports its method."""

import importlib

import settings

from fcgym_agents import benchmark

settings.RATE = 0.5
train = importlib.import_module("learner").train
benchmark(train, track="open", tasks=["1Cell"], seeds=1, validation=True, out="b")
