"""The one record of who an agent is. `evaluate`, `compare`, resuming and the report all read it."""

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any

from fcgym.env.observations import Observation, check_observation
from fcgym.env.tasks import Task
from fcgym.env.text.prompts import Prompting
from fcgym.evaluation.agent import TEXT, Agent, Planner
from fcgym.game.rules import Rules
from fcgym.version import __version__

_WAY_OF_PLAYING = ("observation", "mask_repeats", "take_back", "supermoves", "autoplay", "searches")
_SECRET_NAME = re.compile(r"key|secret|pass|auth|token(?!s|_id)|header|cookie|query", re.IGNORECASE)
_PLAIN_TEXT_FIELDS = {
    "stop", "reasoning_effort", "effort", "verbosity", "service_tier", "tool_choice", "type",
}  # fmt: skip
_HIDDEN = "(not stored)"


@dataclasses.dataclass(frozen=True)
class Training:
    """How an agent was trained, over all its stages. What is not known is None."""

    algorithm: str | None = None
    env_id: str | None = None
    """The task."""
    free_cells: int | None = None
    ranks: int | None = None
    observation: str | None = None
    deals: str | None = None
    """Those that its games were drawn from, as `Deals.parse` reads them."""
    steps: int | None = None
    """All that were spent, also after the weights that play."""
    moves: int | None = None
    """All that were made, in easier games and in searches too."""
    finished: bool | None = None
    """Whether its run reached its end."""
    from_weights: bool | None = None
    """Whether it began with another run's weights."""
    teacher: str | None = None
    """The checksum of a network that it learned from."""
    solver: bool | None = None
    """Whether the solver was asked while it learned."""


@dataclasses.dataclass(frozen=True)
class AgentRecord:
    """What an agent is. `load_agent` makes it, and results store it.

    The harness fills in how the agent plays from its attributes, which may be set after loading.
    """

    version: str = ""
    """A fingerprint of its weights or its request. It must match to resume results."""
    checksum: str | None = None
    """Of its weights."""
    recipe: str | None = None
    """Equal for agents that differ only in their seed."""
    seed: int | None = None
    source: str | None = None
    """What `load_agent` was given."""
    is_shipped: bool = False
    """It comes with fcgym."""
    plays_by: str | None = None
    """For a network: "policy", "sample" or "search"."""
    estimate: str | None = None
    """What its network says of a position: "value" or "distance"."""
    training: Training | None = None
    knows_its_rules: bool = True
    """False for a model that does not say which rules it was trained by."""
    sees_the_board: bool = True
    """False for an agent that reads only the mask, so that its observation does not matter."""
    calls_tools: bool = False
    """A text agent that is offered a tool to make its move with."""
    observation: str = "cards"
    mask_repeats: bool = False
    take_back: bool = True
    supermoves: bool = True
    autoplay: bool = True
    searches: bool = False
    prompting: Prompting | None = None
    """For a text agent."""
    about: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The agent's own plain values, which are stored and shown, and decide nothing."""


def identity(record: AgentRecord) -> dict[str, Any]:
    """What a resumed job must share with the stored one."""
    way = {name: getattr(record, name) for name in _WAY_OF_PLAYING}
    prompting = record.prompting and dataclasses.asdict(record.prompting)
    return way | {"version": record.version, "prompting": prompting}


def as_stored(record: AgentRecord) -> dict[str, Any]:
    """An agent's entry in a summary, before its figures."""
    stored = dataclasses.asdict(record)
    about = stored.pop("about")
    return identity(record) | {"about": about, "record": stored}


def from_stored(stored: Mapping[str, Any], about: Mapping[str, Any]) -> AgentRecord:
    training, prompting = stored.get("training"), stored["prompting"]
    typed = {
        "training": training and Training(**training),
        "prompting": prompting and Prompting(**prompting),
        "about": _without_secrets(about),
    }
    return AgentRecord(**{**stored, **typed})


def record_of(agent: object, name: str, task: Task, prompting: Prompting) -> AgentRecord:
    """A task that masks repeats, or that does not, overrules an agent."""
    if not isinstance(agent, Agent | Planner) or isinstance(agent, type):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    own = getattr(agent, "record", None)
    record = own if isinstance(own, AgentRecord) else AgentRecord()
    observation = observation_of(agent, task)
    if observation != TEXT:
        check_observation(observation, f"the observation of {name!r}")
    own_prompting = dataclasses.replace(prompting, tools=record.calls_tools)
    asks_for_mask = bool(getattr(agent, "mask_repeats", False))
    return dataclasses.replace(
        record,
        version=str(getattr(agent, "version", record.version)),
        observation=observation if isinstance(observation, str) else _name_of(observation),
        mask_repeats=task.options.get("mask_repeats", asks_for_mask),
        take_back=bool(getattr(agent, "take_back", True)),
        supermoves=bool(getattr(agent, "supermoves", True)),
        autoplay=bool(getattr(agent, "autoplay", True)),
        searches=isinstance(agent, Planner) or bool(getattr(agent, "searches", False)),
        prompting=own_prompting if observation == TEXT else None,
        about=_about(agent, name),
    )


def observation_of(agent: object, task: Task) -> Observation:
    return getattr(agent, "observation", task.options.get("observation", "cards"))  # type: ignore[no-any-return]


def rules_of(record: AgentRecord, rules: Rules) -> Rules:
    """For an agent that acts, which also has the masks that it asks for."""
    return rules.replace(
        take_back=rules.take_back and record.take_back,
        supermoves=rules.supermoves and record.supermoves,
        mask_repeats=record.mask_repeats,
    )


def method_of(record: AgentRecord) -> tuple[object, ...] | None:
    """Equal for the seeds of one method. None if the record does not say."""
    if record.recipe is None:
        return None
    return record.recipe, record.prompting, *(getattr(record, name) for name in _WAY_OF_PLAYING)


def _name_of(observation: object) -> str:
    return getattr(observation, "__name__", type(observation).__name__)


def _about(agent: object, name: str) -> dict[str, Any]:
    try:
        about = json.loads(json.dumps({**getattr(agent, "about", {})}))
    except (TypeError, ValueError) as error:
        raise ValueError(f"`about` of {name!r} must be a dict of plain values: {error}") from None
    return _without_secrets(about) | {"fcgym": __version__}


def _without_secrets(about: Mapping[str, Any]) -> dict[str, Any]:
    """Results get published, so of a request they keep only what cannot be a secret."""

    def kept(name: str, value: Any) -> Any:
        if _SECRET_NAME.search(name):
            return _HIDDEN
        if isinstance(value, dict):
            return {key: kept(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [kept(name, each) for each in value]
        return _HIDDEN if isinstance(value, str) and name not in _PLAIN_TEXT_FIELDS else value

    return {key: kept("", value) if key == "request" else value for key, value in about.items()}
