"""The caveats on a result: remarks in an agent's row, and notes beneath the table."""

from collections.abc import Iterator

from fcgym.env.tasks import TASKS
from fcgym.evaluation.agent import AgentRecord, Training
from fcgym.evaluation.asking.replies import limit_note
from fcgym.evaluation.games.replay import CONTEXT_FULL
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.games.summary import AgentStatistics, GamesSummary
from fcgym.game.deals import Deals

CHOSE_ITS_WEIGHTS = "scored on deals that chose its weights"


def remarks_on(record: AgentRecord, settings: Settings) -> list[str]:
    remarks = []
    training = record.training or Training()
    if training.deals and Deals.parse(training.deals).overlaps(settings.deals):
        remarks.append("scored on its training deals")
    if training.validation_deals and Deals.parse(training.validation_deals).overlaps(
        settings.deals
    ):
        remarks.append(CHOSE_ITS_WEIGHTS)
    if other_task := _other_task(training, settings):
        remarks.append(f"trained on {other_task}")
    if training.finished is False:
        remarks.append("its run is not finished")
    own_observation = settings.task.options.get("observation", record.observation)
    if record.sees_the_board and record.observation != own_observation:
        remarks.append(f"reads {record.observation}, not {own_observation}: no result on this task")
    if record.wrappers is None:
        remarks.append("played in the bare env")
    elif record.wrappers:
        remarks.append(f"played behind {', '.join(record.wrappers)}")
    if not record.knows_its_rules:
        masked = ", so repeats are masked" if record.mask_repeats else ""
        remarks.append(f"does not say its rules{masked}")
    return remarks


def _other_task(training: Training, settings: Settings) -> str | None:
    if training.env_id is None:
        return None
    sizes = {"cells": training.free_cells, "ranks": training.ranks}
    played = {"cells": settings.free_cells, "ranks": settings.ranks}
    is_same_size = all(size in (None, played[name]) for name, size in sizes.items())
    if training.env_id == settings.env_id and is_same_size:
        return None
    rules = TASKS.get(training.env_id, settings.task).rules
    usual = {"cells": rules.free_cells, "ranks": rules.ranks}
    changes = [f"{size} {name}" for name, size in sizes.items() if size not in (None, usual[name])]
    return f"{training.env_id} with {' and '.join(changes)}" if changes else training.env_id


def notes_on(summary: GamesSummary) -> Iterator[str]:
    settings = summary.settings
    n_listed, n_scored = len(Deals.parse(settings.deals)), summary.solver.games
    if n_scored < n_listed:
        yield (
            f"Deals skipped as unwinnable: {n_listed - n_scored:,} of {n_listed:,}. "
            f"{settings.env_id} counts only those that the solver has won."
        )
    for name, agent in summary.agents.items():
        yield from _notes_on_agent(name, agent, settings)
    if n_unknown := sum(a.blunders.unknown_games for a in summary.agents.values() if a.blunders):
        yield (
            f"The fatal moves leave out {n_unknown:,} of the lost games, for an unknown verdict; "
            "a larger --explain-nodes settles more."
        )


def _notes_on_agent(name: str, agent: AgentStatistics, settings: Settings) -> Iterator[str]:
    record = agent.record
    if agent.searches and not record.searches:
        yield f"{name} asked the solver or looked ahead as it played, so it is listed as searching."
    n_losses, n_circles = agent.games - agent.wins, agent.time_outs_in_circles or 0
    remedies = []
    if "mask_repeats" not in settings.task.options:
        remedies.append("mask repeats (mask_repeats=True, in training too)")
    if record.plays_by != "sample":
        remedies.append('sample its moves (sample:RUN, or plays_by="sample")')
    if 2 * n_circles > n_losses and remedies and not record.is_shipped:
        yield (
            f"{n_circles:,} of the {n_losses:,} losses of {name} are time-outs from walking in "
            f"circles. To stop that, {', or '.join(remedies)}."
        )
    if agent.at_token_limit:
        yield limit_note(name, record, agent.at_token_limit)
    if n_full := agent.losses[CONTEXT_FULL]:
        cause = "; --history fills it" if record.prompting and record.prompting.history else ""
        yield f"A full context ended {n_full:,} of the games of {name}{cause}."
