"""What an agent is: what the harness asks of one, and the record that results keep of it."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fcgym.env.observations import Observation, check_observation
from fcgym.env.tasks import Task
from fcgym.env.text.prompts import Prompting
from fcgym.evaluation.curves import CurvePoint
from fcgym.evaluation.own_env.env import OwnEnv
from fcgym.game.board import Board
from fcgym.game.move import Move
from fcgym.game.rules import Rules
from fcgym.jobs.formats import as_json
from fcgym.jobs.secrets import without_secrets
from fcgym.version import __version__

TEXT = "text"
RULES_OF_PLAY = ("mask_repeats", "take_back", "supermoves", "autoplay")


@runtime_checkable
class Agent(Protocol):
    """Plays a move at a time, in many games at once.

    It may also have any of these:

    - `observation`: "cards" (the default), another of the env's, your own, or "text".
    - `mask_repeats`: True to have moves into earlier positions masked.
    - `take_back`, `supermoves`, `autoplay`: False to play without them.
    - `searches`: True if it looks ahead. The harness also notices that by itself.
    - `record`: an `AgentRecord`, which says how it was made.
    - `version`: text that is stored with the results, and must match to resume them.
    - `about`: a dict of plain values that the results store, such as how it was trained.
    - `batches`: False for a text agent that takes as long for each prompt alone.
    - `start(deals)`: called before each batch of games, for instance to seed.
    """

    def act(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> ArrayLike:
        """From observations (n, ...) and bool masks (n, 260), an integer action for each row.

        With a parameter `games`, it also gets int64 (n,): each row's index into the list of deals
        that `start` was given. For "text", it gets a list of strings and returns one of replies.
        """


class Plan(NamedTuple):
    """A planner's game of one board."""

    moves: Iterable[Move]
    """From the board as given, with the automatic moves spelled out. Empty to give up."""
    nodes: int
    """How many positions were expanded."""


@runtime_checkable
class Planner(Protocol):
    """Searches, and hands in whole games."""

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> Sequence[Plan]:
        """A plan for each board, from at most `max_nodes` expansions each."""


AnyAgent: TypeAlias = Agent | Planner


class AgentError(RuntimeError):
    """An agent raised an exception or returned nonsense. It has `agent`, `deal` and `problem`."""

    unit = "deal"
    """What `deal` numbers: a deal, or a puzzle."""

    def __init__(self, agent: str, deal: int, problem: str, traceback: str = "") -> None:
        super().__init__(agent, deal, problem, traceback)
        self.traceback = traceback
        """The agent's own, as text, so that it survives the way back from a worker."""
        self.agent, self.deal, self.problem = agent, deal, problem

    def __str__(self) -> str:
        return f"agent {self.agent!r} failed on {self.unit} {self.deal}: {self.problem}"


@dataclasses.dataclass(frozen=True, slots=True)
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
    """The checksum or the name of an agent that it learned from, as its trainer declared."""
    solver: bool | None = None
    """Whether the solver was asked while it learned."""
    validation_deals: str | None = None
    """Those that chose its best weights."""
    reward: str | None = None
    seconds: float | None = None
    """The wall-clock time of its training, with its validations."""
    cpu_seconds: float | None = None
    """The CPU time of the same, with that of its child processes."""


@dataclasses.dataclass(frozen=True, slots=True)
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
    training_steps: int | None = None
    """The step that its weights are from."""
    curve: tuple[CurvePoint, ...] = ()
    """Its validation win rates, over all its stages."""
    curve_is_whole: bool = True
    """False if its weights began as another run's, whose curve was not kept."""
    adviser: str | None = None
    """The checksum of a second network that it plays with."""
    knows_its_rules: bool = True
    """False for a model that does not say which rules it was trained by."""
    wrappers: tuple[str, ...] | None = ()
    """Those that it plays behind, from the outermost. None if its own env is not known."""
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
    max_nodes: int | None = None
    """For a planner: its budget, in expansions a deal."""
    prompting: Prompting | None = None
    """For a text agent."""
    run: str | None = None
    """In a benchmark: a checksum of the entry, with the task and the seed."""
    release: str = __version__
    """The fcgym that it played in."""
    about: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The agent's own plain values, which are stored and shown, and decide nothing."""


Records: TypeAlias = Mapping[str, AgentRecord]
"""By the agents' names."""


class Player(NamedTuple):
    """An agent as it takes part in a job."""

    name: str
    agent: Any
    record: AgentRecord


def way_of_playing(record: AgentRecord) -> dict[str, Any]:
    names = "observation", *RULES_OF_PLAY, "searches", "prompting"
    return {name: getattr(record, name) for name in names}


def about_of(record: AgentRecord) -> dict[str, Any]:
    """The `about` of summary.json, where people look up who played."""
    facts = {key: getattr(record, key) for key in ("checksum", "seed", "training_steps", "adviser")}
    known = {key: value for key, value in facts.items() if value is not None}
    return {**known, **record.about, "fcgym": record.release}


def own_env_of(agent: object) -> OwnEnv | None:
    """The env that `load_agent` was told of, or that a model was trained in."""
    own = getattr(agent, "own_env", None)
    return own if isinstance(own, OwnEnv) else None


def rules_for(name: str, agent: object, allowed: Rules, mask_repeats: bool | None) -> Rules:
    """The rules that an agent plays by. It may forgo what is allowed, and ask for the repeat mask.

    `mask_repeats` is None unless the task decides that for all agents.

    Raises:
        ValueError: if the agent has an env of its own, whose rules the task forbids.
    """
    own = own_env.rules if (own_env := own_env_of(agent)) else None
    if own:
        _check_own_rules(name, own, allowed, mask_repeats)

    def is_on(rule: str) -> bool:
        return all(bool(getattr(each, rule, True)) for each in (allowed, own, agent))

    if isinstance(agent, Planner):  # it hands in whole games, and is held only to the task
        return allowed.replace(take_back=is_on("take_back"), mask_repeats=bool(mask_repeats))
    if mask_repeats is None:
        mask_repeats = bool(getattr(own or agent, "mask_repeats", False))
    switches = {rule: is_on(rule) for rule in ("take_back", "supermoves", "autoplay")}
    return allowed.replace(mask_repeats=mask_repeats, **switches)


def _check_own_rules(name: str, own: Rules, allowed: Rules, mask_repeats: bool | None) -> None:
    moves = "take_back", "supermoves"
    wanted = [f"{rule}=False" for rule in moves if getattr(own, rule) > getattr(allowed, rule)]
    if mask_repeats not in (None, own.mask_repeats):
        wanted.append(f"mask_repeats={mask_repeats}")
    if wanted:
        raise ValueError(
            f"the env of {name!r} has rules that this task forbids. "
            f"Make that env with {', '.join(wanted)}, and pass it to load_agent as env="
        )


def player_of(name: str, agent: object, task: Task, allowed: Rules, prompting: Prompting) -> Player:
    """`allowed` are the task's rules, with any that the evaluation has changed."""
    if not isinstance(agent, Agent | Planner) or isinstance(agent, type):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    own = getattr(agent, "record", None)
    record = own if isinstance(own, AgentRecord) else AgentRecord()
    observation = observation_of(agent, task)
    if observation != TEXT:
        check_observation(observation, f"the observation of {name!r}")
    own_prompting = dataclasses.replace(prompting, tools=record.calls_tools)
    rules = rules_for(name, agent, allowed, task.options.get("mask_repeats"))
    if own_env := own_env_of(agent):
        wrappers = tuple(wrapper.__name__ for wrapper in own_env.wrappers)
        record = dataclasses.replace(record, wrappers=wrappers)
    record = dataclasses.replace(
        record,
        version=str(getattr(agent, "version", record.version)),
        observation=observation if isinstance(observation, str) else _name_of(observation),
        **{rule: getattr(rules, rule) for rule in RULES_OF_PLAY},
        searches=isinstance(agent, Planner) or bool(getattr(agent, "searches", False)),
        prompting=own_prompting if observation == TEXT else None,
        about=_own_values(agent, name),
    )
    try:  # now, and not when its games have been played
        return Player(name, agent, msgspec.convert(as_json(record), AgentRecord, strict=False))
    except (msgspec.ValidationError, TypeError) as error:
        raise ValueError(f"the record of {name!r} cannot be stored: {error}") from None


def observation_of(agent: object, task: Task) -> Observation:
    if own_env := own_env_of(agent):
        return own_env.options["observation"]  # type: ignore[no-any-return]
    return getattr(agent, "observation", task.options.get("observation", "cards"))  # type: ignore[no-any-return]


def _name_of(observation: object) -> str:
    return getattr(observation, "__name__", type(observation).__name__)


def _own_values(agent: object, name: str) -> dict[str, Any]:
    try:
        return without_secrets(json.loads(json.dumps({**getattr(agent, "about", {})})))
    except (TypeError, ValueError) as error:
        raise ValueError(f"`about` of {name!r} must be a dict of plain values: {error}") from None
