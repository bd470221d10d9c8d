"""Text agents on a file of puzzles, as a job that keeps each reply and can be resumed."""

import dataclasses
import hashlib
import json
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.env.tasks import ENV_ID, TASKS
from fcgym.env.text.game import Reply
from fcgym.env.text.prompts import Prompting
from fcgym.errors import naming_place, whole_number
from fcgym.evaluation.agent import AgentError, Player, player_of
from fcgym.evaluation.asking.conversation import Asker, AskingOptions
from fcgym.evaluation.asking.job import AgentsJob, as_it_began, slow_shard_size
from fcgym.evaluation.puzzles.migrations import read_answers
from fcgym.evaluation.puzzles.results import PuzzleResults
from fcgym.evaluation.puzzles.summary import (
    ANSWERS,
    Answer,
    Puzzle,
    PuzzlesSummary,
    Settings,
    summarise,
)
from fcgym.evaluation.results.by_agent import Upgrade
from fcgym.evaluation.results.seeds import Methods, Seeds
from fcgym.game.formats.text import text_of
from fcgym.jobs.formats import JsonLines, as_json
from fcgym.jobs.loop import JobOptions, ShardResult, run_job
from fcgym.jobs.spool import Spool
from fcgym.kernels.rules import N_ACTIONS
from fcgym.llm import scoring

MAX_PUZZLES_KIB = 256 * 1024


class Question(NamedTuple):
    puzzle: Puzzle
    prompt: str


def parse_puzzles(data: bytes) -> list[Question]:
    """Each distinct puzzle of a file of JSON lines."""
    questions: dict[str, Question] = {}
    text = text_of(data, "file of puzzles", MAX_PUZZLES_KIB, ValueError)
    for number, line in enumerate(re.split(r"\r*\n|\r", text), 1):
        if line.strip():
            with naming_place(f"line {number}", ValueError):
                question = _checked(line)
            questions.setdefault(question.puzzle.key, question)
    if not questions:
        raise ValueError("it has no puzzle")
    return list(questions.values())


def _checked(line: str) -> Question:
    try:
        given = json.loads(line)
        scoring.board_of(given)
        (message,) = given["prompt"]
        prompt = message["content"]
        if not isinstance(prompt, str):
            raise ValueError("its prompt is not text")
        whole_number("its level", given["level"], 0)
        kept = {key: given[key] for key in ("level", *scoring.LABELS)}
        key = hashlib.sha256(json.dumps(kept | {"prompt": prompt}).encode()).hexdigest()[:16]
        return Question(Puzzle(key, str(given["id"]), chance=scoring.chance(given), **kept), prompt)
    except (KeyError, TypeError, AttributeError, RecursionError, ZeroDivisionError) as error:
        raise ValueError(f"it is not a line of fcgym puzzles: {error!r}") from None


class _Conversation:
    """One reply to one puzzle. The answer goes to a spool, as it may be very long."""

    def __init__(self, agent: str, number: int, asked: Question, sample: int, spool: Spool) -> None:
        self.number = number
        self.variant = sample
        self.answer: Iterable[Any] | None = None
        self._agent = agent
        self._asked = asked
        self._spool = spool

    def prompt(self) -> str | None:
        return None if self.answer else self.question()

    def question(self) -> str:
        return self._asked.prompt

    def masks(self) -> Array:
        return np.ones((1, N_ACTIONS), np.bool_)

    def take(self, reply: Reply) -> None:
        puzzle, models = self._asked.puzzle, [reply.model] if reply.model else []
        grade = scoring.grade_reply(msgspec.structs.asdict(puzzle), reply)
        answer = Answer(
            puzzle, self._agent, self.variant, models, **reply.stored(), **grade._asdict()
        )
        self.answer = self._spool.add_values([answer])


@dataclasses.dataclass(frozen=True)
class _AskShard:
    players: Sequence[Player]
    samples: int
    asking: AskingOptions

    def __call__(
        self, questions: Mapping[int, Question], _cancel: threading.Event | None = None
    ) -> ShardResult:
        spool, conversations = Spool(), []
        with self.asking.with_a_folder() as asking:
            for name, agent, _ in self.players:
                own = [
                    _Conversation(name, number, question, sample, spool)
                    for number, question in questions.items()
                    for sample in range(self.samples)
                ]
                try:
                    Asker(agent, name, own, asking).run()
                except AgentError as error:
                    error.unit = "puzzle"
                    raise
                conversations += own
        conversations.sort(key=lambda each: each.number)
        answers = Spool().add_values(line for each in conversations for line in each.answer or ())
        return ShardResult(list(questions), JsonLines(answers), content=answers)


class _PuzzleJob(AgentsJob):
    kind = "puzzles"
    lines_file = ANSWERS

    def __init__(
        self, work: _AskShard, questions: Sequence[Question], seeds: Seeds, options: JobOptions
    ) -> None:
        super().__init__(work.players, seeds, options)
        keys = " ".join(question.puzzle.key for question in questions)
        self.work = work
        self._questions = list(enumerate(questions, 1))
        self._shard_size = slow_shard_size(work.asking.concurrency)
        self._settings = Settings(
            "evaluate --puzzles", work.samples, hashlib.sha256(keys.encode()).hexdigest()
        )
        versions = {name: record.version for name, record in self.records.items()}
        self.settings = as_json(self._settings) | {"order": list(versions), "agents": versions}

    def shards(self, n_done: int) -> Iterator[dict[int, Question]]:
        for first in range(n_done, len(self._questions), self._shard_size):
            yield dict(self._questions[first : first + self._shard_size])

    def read(self, stored: Iterable[Any], upgrade: Upgrade) -> Iterator[Answer]:
        return read_answers(stored, upgrade)

    def count(
        self, lines: Iterable[Answer], methods: Methods, totals: Mapping[str, float]
    ) -> PuzzlesSummary:
        return summarise(self._settings, self.records, lines, methods)


def _player(name: str, agent: object) -> Player:
    task = TASKS[ENV_ID]
    record = player_of(name, agent, task, task.rules, Prompting()).record
    if not record.prompting:
        raise ValueError(f"puzzles are for text agents, and {name!r} is none")
    # A model's repeats are its samples, so only a declared name makes seeds here.
    return Player(name, agent, dataclasses.replace(record, recipe=None))


def evaluate_puzzles(
    agents: Mapping[str, Any],
    questions: Sequence[Question],
    samples: int,
    options: JobOptions,
    asking: AskingOptions,
    seeds: Seeds,
) -> PuzzleResults:
    players = [as_it_began(_player(name, agent), options) for name, agent in agents.items()]
    work = _AskShard(players, whole_number("samples", samples, 1, 1024), asking)
    summary = run_job(_PuzzleJob(work, questions, seeds, options), options)
    return PuzzleResults(msgspec.convert(summary, PuzzlesSummary), options.out)
