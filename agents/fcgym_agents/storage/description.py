"""What a weights file says about its tensors, and about the run that made them."""

from typing import Any, TypeAlias

from msgspec import Struct

Curve: TypeAlias = list[dict[str, Any]]
"""A validation curve: one dict for each validation.

The keys are `steps`, `seconds`, `win_rate` and `mean_length`. The keys `validation` and `task` say
what was played.
"""


class Spent(Struct, kw_only=True):
    """What training has used. None means that it was not recorded."""

    steps: int
    moves: int | None
    """All moves that were made, those of searches included."""
    solver: bool | None
    """Whether the solver was asked."""
    teacher: str | None
    """The checksums or names of the teachers, joined by commas."""


class SpentByRun(Spent, kw_only=True):
    seconds: float
    cpu_seconds: float | None = None


class EarlierRuns(Struct):
    """The runs that led to the weights of `start_from`, taken together."""

    curve: Curve
    is_whole: bool
    """False if the curve of one of these runs was not kept."""
    spent: Spent
    deals: str


class FixedOutputs(Struct):
    """The network's outputs on a few fixed positions, which show whether its code has changed."""

    numbers: dict[str, list[float]]
    are_of_rebuilt_network: bool = True
    """True if the network was made anew from its weights, and False if it was the live one."""
    differ_from_live_network: bool = False


class Description(Struct, kw_only=True):
    env_id: str
    config: dict[str, Any]
    steps: int | None
    """The step that the weights are from, if it was recorded."""
    curve: Curve
    """The validation curve of this run, without the earlier runs."""
    spent: SpentByRun
    earlier: EarlierRuns | None
    teachers: list[str] | None = None
    """The teachers that a resumed run may declare. None allows any."""
    learns_distances: bool
    value_reads_moves: bool
    outputs: FixedOutputs | None
    """None for a network that does not give the same outputs twice."""
    stage: int
    """The curriculum's stage, counted from 0."""
    state: list[dict[str, Any]] | None
    """In a checkpoint: each process's trainer, curriculum and RNG states, packed."""
    sources: dict[str, str] = {}
    """The checksum of each of the user's modules that the config names."""
    parts: dict[str, float | None] = {}
    """Fingerprints of the user's parts that no file identifies. None marks an unknown part."""
    sha256: str = ""
    """The checksum of the tensors' names and bytes. Saving fills it in, and `layout` too."""
    layout: str | None = None
    """The checksum of the tensors' types and shapes, if it was recorded."""
