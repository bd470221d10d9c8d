"""Every kind of stored description: its format version, and the way up from each older one.

To change a kind, add a migration to the end of its chain. A migration gets the content in the
version before, and changes it in place. Readers only ever see the latest version.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fcgym.jobs.storage import StorageError, write_atomically
from fcgym.version import __version__

Content = dict[str, Any]
_SEAL = "own_crc32"
_FIRST_SEALED_VERSION = 2


def _add_missing(content: Content, **values: Any) -> None:
    for key, value in values.items():
        content.setdefault(key, value)


def _sweep_settings_1_to_2(settings: Content) -> None:
    _add_missing(settings, single_cards=False, optimal=False)


def _evaluation_settings_1_to_2(settings: Content) -> None:
    # Only the later of the two releases of version 1 stored `ranks`. It also searched deeper.
    explain_nodes = 8_000_000 if "ranks" in settings else 200_000
    _add_missing(settings, ranks=13, supermoves=True, retries=2, optimal=False)
    _add_missing(
        settings, explain_nodes=explain_nodes, prompt=None, legal_moves=True, history=False
    )


def _job_1_to_2(job: Content) -> None:
    settings = job["settings"]
    remarks = job["remarks"] = {}
    if solvers := job.pop("earlier_solvers", None):
        remarks["earlier_solvers"] = solvers
    if settings["command"] == "evaluate":
        _evaluation_settings_1_to_2(settings)
        agents = settings["agents"].values()
        if job["deals_done"]:
            remarks["deals_of_release_0_1"] = job["deals_done"]
        # A task's repeat mask now binds planners too.
        if settings["env_id"] not in ("FreeCell-v0", "FreeCell-Raw-v0"):
            for traits in agents:
                traits["mask_repeats"] = True
    elif "max_nodes" in settings and settings["command"] != "dataset":
        _sweep_settings_1_to_2(settings)


def _evaluation_1_to_2(summary: Content) -> None:
    _evaluation_settings_1_to_2(summary["settings"])
    summary["settings"]["deals_of_release_0_1"] = summary["solver"]["games"]
    _add_missing(summary, method_pairs=[], notes=[])
    for method in summary["methods"].values():
        _add_missing(method, interval_kind="bootstrap")
    for agent in summary["agents"].values():
        _add_missing(agent, about={"fcgym": summary["fcgym"]})


def _sweep_1_to_2(summary: Content) -> None:
    _sweep_settings_1_to_2(summary["settings"])


def _config_1_to_2(config: Content) -> None:
    """The earlier release let a network see what a card lies on, even where told not to."""
    network = config["network"]
    if "hidden_features" in network:
        hidden = network.pop("hidden_features")
        _add_missing(network, masked_features=[name for name in hidden if name != "card_beneath"])


def _run_1_to_2(run: Content) -> None:
    _config_1_to_2(run["config"])
    _add_missing(run, sources={})


def _weights_1_to_2(about: Content) -> None:
    _config_1_to_2(about["config"])
    # With no `state`, a run goes on with new games, as it did after every checkpoint then.
    _add_missing(about, steps=None, earlier=None, stage=0, state=None, layout=None)
    algorithm = about["config"]["algorithm"]
    about["learns_distances"] = algorithm in ("imitation", "dagger", "expert_iteration")
    about["value_reads_moves"] = algorithm != "maskable_ppo"


def _only_sealed(content: Content) -> None:
    """The content is the same, and now has a checksum."""


MIGRATIONS: dict[str, tuple[Callable[[Content], None], ...]] = {
    "job": (_job_1_to_2,),
    "evaluation": (_evaluation_1_to_2,),
    "sweep": (_sweep_1_to_2,),
    "arrays": (_only_sealed,),
    "dataset": (),
    "run": (_run_1_to_2,),
    "weights": (_weights_1_to_2,),
}


def format_version(kind: str) -> int:
    return 1 + len(MIGRATIONS.get(kind, ()))


def stamp(kind: str) -> Content:
    return {"format": f"fcgym-{kind}", "format_version": format_version(kind), "fcgym": __version__}


def dump_stamped(kind: str, content: Mapping[str, Any], sealed: bool = False) -> str:
    """JSON that says its kind and format version.

    fcgym's own kinds always get a checksum. `sealed` adds one to a kind of your own.
    """
    whole = json.loads(json.dumps(stamp(kind) | dict(content)))
    if sealed or format_version(kind) >= _FIRST_SEALED_VERSION:
        whole[_SEAL] = _checksum(whole)
    return json.dumps(whole, indent=2) + "\n"


def parse_stamped(text: str | bytes, kind: str, path: Path, *keys: str) -> Content:
    """Read what `dump_stamped` wrote in any release, in the latest form of its kind.

    Raises:
        StorageError: if it is damaged, of another kind or a later version, or lacks one of `keys`.
    """
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise StorageError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or content.get("format") != f"fcgym-{kind}":
        raise StorageError(f"{path} is damaged, or is not an fcgym {kind} file")
    version: Any = content.get("format_version")
    if version not in range(1, format_version(kind) + 1):
        raise StorageError(
            f"{path} has format version {version}, but fcgym {__version__} reads up to "
            f"version {format_version(kind)}; a later fcgym may open it"
        )
    for key in keys:
        if key not in content:
            raise StorageError(f"{path} is damaged: it has no {key!r}")
    is_sealed = _SEAL in content or version >= _FIRST_SEALED_VERSION
    if is_sealed and content.pop(_SEAL, None) != _checksum(content):
        raise StorageError(f"{path} is damaged: its checksum does not match")

    try:
        for migrate in MIGRATIONS.get(kind, ())[int(version) - 1 :]:
            migrate(content)
    except (KeyError, TypeError, AttributeError) as error:
        raise StorageError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    return content


def _checksum(content: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def read_stamped(path: Path, kind: str, *keys: str) -> Content:
    try:
        return parse_stamped(path.read_bytes(), kind, path, *keys)
    except (FileNotFoundError, NotADirectoryError):
        raise StorageError(f"{path.parent} is not an fcgym {kind} folder: no {path.name}") from None


def write_stamped(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_atomically(path, dump_stamped(kind, content).encode())
