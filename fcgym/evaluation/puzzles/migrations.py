"""Brings the answers that earlier releases stored up to date, as they are read."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from fcgym.evaluation.puzzles.summary import Answer, graded_again
from fcgym.evaluation.results.by_agent import Upgrade


def read_answers(lines: Iterable[Any], upgrade: Upgrade) -> Iterator[Answer]:
    """Grade each reply again. Stored grades must agree, except from 0.3, which misread some."""
    for line in lines:
        answer = msgspec.convert(line, Answer)
        grade = graded_again(answer)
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
