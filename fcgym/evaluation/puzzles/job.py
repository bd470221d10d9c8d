"""Text agents on a file of puzzles, as a job that keeps each reply and can be resumed."""

import dataclasses
import hashlib
import json
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.text.game import Reply
from fcgym.errors import naming_place, whole_number
from fcgym.evaluation import records
from fcgym.evaluation.agent import AgentError
from fcgym.evaluation.asking.conversation import Asker, AskingOptions
from fcgym.evaluation.games.game import JsonLines
from fcgym.evaluation.games.harness import JobWithReplies, shard_size
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.evaluation.puzzles.results import ANSWERS, KIND, PuzzleResults, summarise_answers
from fcgym.game.deals import Deals
from fcgym.game.formats.text import text_of
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import JobOptions, ShardResult, run_job
from fcgym.jobs.spool import Spool
from fcgym.kernels.rules import N_ACTIONS
from fcgym.llm import scoring
from fcgym.solver.weights import SOLVER_VERSION

MAX_PUZZLES_KIB = 256 * 1024
Puzzle = Mapping[str, Any]


def parse_puzzles(data: bytes) -> list[Puzzle]:
    """Each distinct puzzle of a file of JSON lines."""
    puzzles: dict[str, Puzzle] = {}
    text = text_of(data, "file of puzzles", MAX_PUZZLES_KIB, ValueError)
    for number, line in enumerate(re.split(r"\r*\n|\r", text), 1):
        if line.strip():
            with naming_place(f"line {number}", ValueError):
                puzzle = _checked(line)
            puzzles.setdefault(puzzle["key"], puzzle)
    if not puzzles:
        raise ValueError("it has no puzzle")
    return list(puzzles.values())


def _checked(line: str) -> Puzzle:
    try:
        puzzle = json.loads(line)
        scoring.board_of(puzzle)
        (message,) = puzzle["prompt"]
        whole_number("its level", puzzle["level"], 0)
        kept = {key: puzzle[key] for key in ("level", *scoring.LABELS)}
        kept["prompt"] = message["content"] + ""
        facts = {"id": str(puzzle["id"]), "chance": scoring.chance(puzzle)}
    except (KeyError, TypeError, AttributeError, RecursionError, ZeroDivisionError) as error:
        raise ValueError(f"it is not a line of fcgym puzzles: {error!r}") from None
    return kept | facts | {"key": hashlib.sha256(json.dumps(kept).encode()).hexdigest()[:16]}


class _Answer:
    """One reply to one puzzle. As a conversation, its `deal` is the puzzle's number in its file."""

    has_replies = True

    def __init__(self, agent: str, number: int, puzzle: Puzzle, sample: int, spool: Spool) -> None:
        self.agent = agent
        self.deal = number
        self.variant = sample
        self.models: list[str] = []
        self._puzzle = puzzle
        self._spool: Spool | None = spool
        """Until it has its reply."""

    def prompt(self) -> str | None:
        return self.question() if self._spool else None

    def question(self) -> str:
        return str(self._puzzle["prompt"])

    def masks(self) -> Array:
        return np.ones((1, N_ACTIONS), np.bool_)

    def take(self, reply: Reply) -> None:
        assert self._spool
        grade = scoring.grade_reply(self._puzzle, reply)
        self.models = [reply.model] if reply.model else []
        self._reply = self._spool.add_values([reply.stored() | grade._asdict()])
        self._spool = None

    def line(self) -> dict[str, Any]:
        (reply,) = self._reply
        puzzle = {key: value for key, value in self._puzzle.items() if key != "prompt"}
        whose = {"agent": self.agent, "sample": self.variant, "models": self.models}
        return {"puzzle": puzzle, **whose, **reply}


@dataclasses.dataclass(frozen=True)
class _AskShard:
    agents: Mapping[str, Any]
    puzzles: Sequence[Puzzle]
    samples: int
    asking: AskingOptions

    def __call__(self, numbers: Array, _cancel: threading.Event | None = None) -> ShardResult:
        spool, answers = Spool(), []
        with self.asking.with_a_folder() as asking:
            for name, agent in self.agents.items():
                own = [
                    _Answer(name, number, self.puzzles[number - 1], sample, spool)
                    for number in numbers.tolist()
                    for sample in range(self.samples)
                ]
                try:
                    Asker(agent, name, own, asking).run()
                except AgentError as error:
                    error.unit = "puzzle"
                    raise
                answers += own
        answers.sort(key=lambda answer: answer.deal)
        return ShardResult(len(numbers), JsonLines(answers), {}, answers)


class _PuzzleJob(JobWithReplies):
    kind = KIND
    lines_file = ANSWERS

    def __init__(self, work: _AskShard, folder: Path | None) -> None:
        super().__init__(folder)
        self._records = EvaluationSettings().with_agents(work.agents).agents
        for name, record in self._records.items():
            if not record.prompting:
                raise ValueError(f"puzzles are for text agents, and {name!r} is none")
        keys = " ".join(puzzle["key"] for puzzle in work.puzzles)
        self.work = work
        self.shard_size = shard_size(work.asking.concurrency)
        self.settings = {
            "command": "evaluate --puzzles",
            "solver_version": SOLVER_VERSION,
            "deals": f"1-{len(work.puzzles)}",
            "puzzles": hashlib.sha256(keys.encode()).hexdigest(),
            "samples": work.samples,
            "agents": {name: record.version for name, record in self._records.items()},
        }

    def summary(self, journal: Journal) -> dict[str, Any]:
        agents = {name: records.as_stored(record) for name, record in self._records.items()}
        return summarise_answers(self.settings, agents, self.lines(journal))


def evaluate_puzzles(
    agents: Mapping[str, Any],
    puzzles: Sequence[Puzzle],
    samples: int,
    options: JobOptions,
    asking: AskingOptions,
) -> PuzzleResults:
    work = _AskShard(agents, puzzles, whole_number("samples", samples, 1, 1024), asking)
    job = _PuzzleJob(work, options.out)
    return PuzzleResults(run_job(job, Deals.parse(job.settings["deals"]), options), options.out)
