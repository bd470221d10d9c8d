"""Brings the answers that earlier releases stored up to date, as they are read."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from fcgym.env.text.game import CUT_OFF, Reply
from fcgym.evaluation.puzzles.summary import Answer
from fcgym.evaluation.results.by_agent import Upgrade
from fcgym.llm import scoring


def read_answers(lines: Iterable[Any], upgrade: Upgrade) -> Iterator[Answer]:
    """Grade each reply again. Stored grades must agree, except from 0.3, which misread some."""
    for line in lines:
        answer = msgspec.convert(line, Answer)
        reply = Reply(answer.reply, cut_off=answer.outcome == CUT_OFF)
        grade = scoring.grade_reply(msgspec.structs.asdict(answer.puzzle), reply)
        if grade != (answer.score, answer.outcome):
            if not upgrade.earlier_releases:
                raise ValueError(
                    f"a reply to {answer.puzzle.id} scores {grade.score}, not as it says"
                )
            answer.score, answer.outcome = grade
            upgrade.n_corrected += 1
        yield answer
    if upgrade.n_corrected:
        upgrade.notes.append(f"{upgrade.n_corrected:,} replies score otherwise than in fcgym 0.3.")
