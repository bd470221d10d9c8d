"""The evaluation harness, which compares agents with each other and with the exact solver."""

from fcgym.evaluation.agent import Agent, AgentError, AgentRecord, Plan, Planner, Training
from fcgym.evaluation.benchmark.run import Run
from fcgym.evaluation.compare import compare
from fcgym.evaluation.critical.positions import critical_positions
from fcgym.evaluation.games.evaluate import evaluate
from fcgym.evaluation.games.playing import Played, play_games
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.results.statistics import wilson_interval

__all__ = [
    "Agent",
    "AgentError",
    "AgentRecord",
    "Evaluation",
    "Plan",
    "Planner",
    "Played",
    "Run",
    "Training",
    "compare",
    "critical_positions",
    "evaluate",
    "play_games",
    "wilson_interval",
]
