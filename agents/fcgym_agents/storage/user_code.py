"""Users' own code, named as `module:attribute` or given as an object.

A name may come from a downloaded run. So nothing is imported from the folder of its weights or from
the standard library, and nothing is called unless it is of the expected kind.
"""

import contextlib
import functools
import importlib
import importlib.machinery
import inspect
import operator
import re
import site
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import gymnasium as gym

from fcgym.jobs.code import module_checksum

NAME = re.compile(r"([\w.]+):([\w.<>]+)")

_given: dict[str, object] = {}
"""The objects that this process has trained with, by the names that their runs store."""
_importing: list[str] = []


class Given(str):
    """The name of an object that was given in Python, with the object."""

    value: object

    def __new__(cls, value: object, name: str | None = None) -> Self:
        given = super().__new__(cls, name or _name_of(value))
        given.value = value
        return given

    def __reduce__(self) -> tuple[Any, ...]:
        return Given, (self.value, "".join(self))


def _name_of(value: object) -> str:
    """The name that imports an object, if there is one."""
    defined = value if hasattr(value, "__qualname__") else type(value)
    module, attribute = defined.__module__, getattr(defined, "__qualname__", "")
    if defined is not value:
        homes = [(m, getattr(sys.modules.get(m), "__dict__", {})) for m in (module, "__main__")]
        names = ((home, k) for home, values in homes for k, v in values.items() if v is value)
        module, attribute = next(names, (module, f"<{attribute}>"))
    if module == "__main__" and (script := getattr(sys.modules[module], "__file__", None)):
        module = Path(script).stem if Path(script).stem.isidentifier() else module
    return f"{module}:{attribute}"


@contextlib.contextmanager
def naming_faults(what: str) -> Iterator[None]:
    """Turn whatever a user's code raises into a ValueError that says whose it is."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise ValueError(f"{what}: {type(error).__name__}: {error}") from error


def import_named(name: str, run: Path | None = None) -> Any:
    """Import `module:attribute`, searching the current folder too."""
    module, _, attribute = name.partition(":")
    here = Path.cwd()
    if str(here) not in sys.path and not (run and here.is_relative_to(run.resolve())):
        sys.path.append(str(here))
    importlib.invalidate_caches()
    if run and module not in sys.modules:
        _refuse_code_in(run, module)
    _importing.append(module)
    try:
        return operator.attrgetter(attribute)(importlib.import_module(module))
    finally:
        _importing.pop()


def refuse_while_importing() -> None:
    if _importing:
        raise RuntimeError(
            f'importing {_importing[-1]} trains: put that under `if __name__ == "__main__":`'
        )


def _refuse_code_in(run: Path, module: str) -> None:
    """Look for each package on the way to a module, without running any."""
    folders: Any = [*sys.path, str(Path.cwd())]
    for part in module.split("."):
        spec = importlib.machinery.PathFinder.find_spec(part, folders)
        if spec and spec.origin and _came_with(run.resolve(), Path(spec.origin)):
            raise ImportError(
                f"{spec.origin} lies in the folder of the weights, from which no code is run; "
                "if you trust it, move one of the two out"
            )
        folders = list(spec.submodule_search_locations or ()) if spec else []


def _came_with(folder: Path, source: Path) -> bool:
    """Whether a source file lies in a folder and is not part of an installed package."""
    places = source.resolve(), source.parent.resolve()
    is_installed = any(places[0].is_relative_to(Path(s).resolve()) for s in site.getsitepackages())
    return not is_installed and any(place.is_relative_to(folder) for place in places)


def _part(key: str, name: str, run: Path | None, kind: str, fits: Callable[[Any], bool]) -> Any:
    if isinstance(name, Given):
        found = _given[name] = name.value
    elif name in _given:
        found = _given[name]
    elif "<" in name or name.startswith("__main__:"):
        raise ValueError(
            f"{key}: {name} was given as an object that cannot be imported. Give it again in "
            "Python; and for the command line, define it at the top level of a module"
        )
    elif not NAME.fullmatch(name) or _is_standard(name) or re.search(r"(^|[.:])__", name):
        found = None
    else:
        with naming_faults(f"{key}: cannot load {name}"):
            found = import_named(name, run)
        inner = found.func if isinstance(found, functools.partial) else found
        found = None if _is_standard(getattr(inner, "__module__", None) or "builtins") else found
    if not fits(found):
        raise ValueError(f"{key}: {name} is not {kind}")
    return found


def _is_standard(name: str) -> bool:
    return re.split("[.:]", name)[0] in sys.stdlib_module_names


def subclass(key: str, name: str, base: type, base_name: str, run: Path | None = None) -> Any:
    def fits(found: Any) -> bool:
        return isinstance(found, type) and issubclass(found, base)

    return _part(key, name, run, f"a subclass of {base_name}", fits)


def source_checksums(names: Iterable[str], run: Path | None = None) -> dict[str, str]:
    """Return the checksum of each part's module, if that is a file. Its imports are not covered."""
    checksums = {}
    for name in names:
        with contextlib.suppress(ValueError):
            found = _part("", name, run, "", lambda found: found is not None)
            module = name.partition(":")[0]
            if checksum := module_checksum(sys.modules.get(module) or inspect.getmodule(found)):
                checksums[module] = checksum
    return checksums


def observation(name: str, run: Path | None = None) -> Any:
    """Resolve an observation's name. A built-in name is returned as is; a class is instantiated."""
    if ":" not in name:
        return name

    def fits(found: Any) -> bool:
        return callable(found) and isinstance(getattr(found, "space", None), gym.Space)

    found = _part("env.observation", name, run, "a callable with a Gymnasium `space`", fits)
    return found() if isinstance(found, type) else found


def function(key: str, name: str, parameters: tuple[str, ...], run: Path | None = None) -> Any:
    if ":" not in name:
        return name

    def fits(found: Any) -> bool:
        try:
            inspect.signature(found).bind(*parameters)
        except (TypeError, ValueError):
            return False
        return not isinstance(found, type)

    return _part(key, name, run, f"a function of ({', '.join(parameters)})", fits)
