"""The protocols that agents implement, and the record that results keep of each agent."""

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
    """The protocol for an agent that chooses one move at a time, in a batch of games.

    Only `act` is required. An agent may also have any of these attributes:

    - `observation`: the name of one of the env's observations, an observation of your own, or
      "text" for a language model. The default is the task's, which is usually "cards".
    - `mask_repeats`: True to mask moves into positions that the game has already been in.
    - `take_back`, `supermoves`, `autoplay`: False to play without that rule.
    - `searches`: True if the agent looks ahead. The harness also detects look-ahead by itself.
    - `record`: an `AgentRecord`, which says how the agent was made.
    - `version`: text that is stored with the results, and must match to resume them.
    - `about`: a dict of JSON values to store with the results, such as details of training.
    - `batches`: False for a text agent that gains no speed from a batch of prompts. Its games are
      then played one by one.
    - `start(deals)`: a method that is called with the list of deal numbers before each batch of
      games, for instance to seed the agent.
    """

    def act(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> ArrayLike:
        """Return an integer action from 0 to 259 for each of n games, with the shape (n,).

        Rows drop out of the batch as games end. If the method has a parameter `games`, that gets
        an int64 array (n,) of each row's index into the list of deals that `start` was given.
        A text agent gets a list of n prompts as its observations, and returns a list of n replies.

        Args:
            observations: an array (n, ...) of the games' observations.
            masks: a bool array (n, 260) that is true for the legal actions.
        """


class Plan(NamedTuple):
    """The whole game that a `Planner` returns for one board, with the cost of its search."""

    moves: Iterable[Move]
    """The moves from the given board, including the automatic ones. Empty to give up."""
    nodes: int
    """The number of positions that the search expanded, from 0 to `max_nodes`."""


@runtime_checkable
class Planner(Protocol):
    """The protocol for an agent that searches, and returns whole games in place of single moves."""

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> Sequence[Plan]:
        """Return a `Plan` for each board, in the same order.

        Args:
            boards: the starting positions as dealt, before any automatic move.
            take_back: whether a card may move from a foundation back to a column.
            max_nodes: the most positions that the search may expand for each board.
        """


AnyAgent: TypeAlias = Agent | Planner


class AgentError(RuntimeError):
    """The error for an agent that raised an exception or returned an invalid answer.

    Attributes:
        agent: the agent's name.
        deal: the number of the deal, or of the puzzle, on which the agent failed.
        problem: a description of what went wrong.
    """

    unit = "deal"
    """The kind of item that the attribute `deal` numbers: "deal" or "puzzle"."""

    def __init__(self, agent: str, deal: int, problem: str, traceback: str = "") -> None:
        super().__init__(agent, deal, problem, traceback)
        self.traceback = traceback
        """The traceback of the agent's exception, as text so that a worker can send it back."""
        self.agent, self.deal, self.problem = agent, deal, problem

    def __str__(self) -> str:
        return f"agent {self.agent!r} failed on {self.unit} {self.deal}: {self.problem}"


@dataclasses.dataclass(frozen=True, slots=True)
class Training:
    """A description of an agent's training, over all its stages. Unknown fields are None."""

    algorithm: str | None = None
    """The name of the training algorithm."""
    env_id: str | None = None
    """The id of the task that the agent was trained on."""
    free_cells: int | None = None
    """The number of free cells in the training games."""
    ranks: int | None = None
    """The number of ranks in the training games. A full deck has 13."""
    observation: str | None = None
    """The name of the observation that the agent was trained on."""
    deals: str | None = None
    """The deals that the training games were drawn from, as text for `Deals.parse`."""
    steps: int | None = None
    """The env steps spent on training, including any after the checkpoint that plays."""
    moves: int | None = None
    """The number of moves made in training, including those in easier games and in searches."""
    finished: bool | None = None
    """Whether the training run reached its end."""
    from_weights: bool | None = None
    """Whether training started from another run's weights."""
    teacher: str | None = None
    """The checksum or name of another agent that this one learned from, as the trainer declared."""
    solver: bool | None = None
    """Whether the solver was called during training."""
    validation_deals: str | None = None
    """The deals that were used to choose the best checkpoint, as text for `Deals.parse`."""
    reward: str | None = None
    """The name of the training reward. With "sparse", the agent learns only from wins."""
    seconds: float | None = None
    """The wall-clock time of training in seconds, including validation."""
    cpu_seconds: float | None = None
    """The CPU time of training in seconds, including validation and child processes."""


@dataclasses.dataclass(frozen=True, slots=True)
class AgentRecord:
    """A description of an agent's origin and way of playing, which is stored with its results.

    `load_agent` makes the record. The harness then fills in the way of playing from the agent's
    attributes, so you may set those attributes after loading.
    """

    version: str = ""
    """A fingerprint of the weights, or of a language model's request. It must match to resume."""
    checksum: str | None = None
    """The checksum of the agent's weights."""
    recipe: str | None = None
    """An identifier of the agent's settings, equal for agents that differ only in their seed."""
    seed: int | None = None
    """The random seed of the training run."""
    source: str | None = None
    """The name or path that `load_agent` was given."""
    is_shipped: bool = False
    """Whether the agent comes with fcgym."""
    plays_by: str | None = None
    """How a network chooses moves: "policy" (its likeliest move), "sample" or "search"."""
    estimate: str | None = None
    """What the network predicts for a position: "value", or "distance" to a win."""
    training: Training | None = None
    """How the agent was trained, if that is known."""
    training_steps: int | None = None
    """The training step at which the agent's weights were saved."""
    curve: tuple[CurvePoint, ...] = ()
    """The learning curve over all stages of training: points with `steps` and `win_rate`.

    The win rates are on validation deals, as shares of 1.
    """
    curve_is_whole: bool = True
    """False if training started from the weights of another run, whose curve was not kept."""
    adviser: str | None = None
    """The checksum of a second network, if the agent plays with one beside its own."""
    knows_its_rules: bool = True
    """False for a model that does not record the rules that it was trained under."""
    wrappers: tuple[str, ...] | None = ()
    """The class names of the env wrappers that the agent plays in, outermost first.

    None if the agent's own env is not known.
    """
    sees_the_board: bool = True
    """False for an agent that reads only the mask, so that its observation does not matter."""
    calls_tools: bool = False
    """Whether the agent is a language model that is offered a tool call to make its move with."""
    observation: str = "cards"
    """The name of the observation that the agent reads, or "text"."""
    mask_repeats: bool = False
    """Whether moves into positions that the game has already been in are masked."""
    take_back: bool = True
    """Whether the agent may move a card from a foundation back to a column."""
    supermoves: bool = True
    """Whether the agent may move a run of several cards at once."""
    autoplay: bool = True
    """Whether safe cards go to the foundations automatically."""
    searches: bool = False
    """Whether the agent is a `Planner`, or declares that it looks ahead."""
    max_nodes: int | None = None
    """A planner's search budget, in positions expanded per deal. None for other agents."""
    prompting: Prompting | None = None
    """The settings of a text agent's prompts. None for other agents."""
    run: str | None = None
    """The task and seed of the benchmark run that made the agent, as in "hard 0"."""
    release: str = __version__
    """The version of fcgym that the agent played in."""
    about: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The JSON values of the agent's own `about`. They are stored, and affect no score."""


Records: TypeAlias = Mapping[str, AgentRecord]
"""Agents' records, by agent name."""


class Player(NamedTuple):
    """An agent with its name and record, as it takes part in a job."""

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
    """The rules that an agent plays by. It may forgo allowed moves, and ask for the repeat mask.

    `mask_repeats` is None unless the task decides that for all agents.

    Raises:
        ValueError: if the agent has an env of its own, whose rules the task forbids.
    """
    own = own_env.rules if (own_env := own_env_of(agent)) else None
    if own:
        _check_own_rules(name, own, allowed, mask_repeats)

    def is_on(rule: str) -> bool:
        return all(bool(getattr(each, rule, True)) for each in (allowed, own, agent))

    if isinstance(agent, Planner):  # a planner's games are held only to the task's rules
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
    """Check an agent and complete its record. `allowed` are the evaluation's rules."""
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
    try:  # fail now, and not after the agent's games have been played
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
