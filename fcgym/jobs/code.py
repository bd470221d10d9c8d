"""Finds a user's source files, takes their checksums, and holds snapshots of their text."""

import contextlib
import hashlib
import inspect
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

_OURS = ("fcgym", "fcgym_agents")
_DEEPEST_NAMESPACE = 2
"""Folders with no __init__.py are mostly data, and a search through all would be slow."""
frozen: dict[str, bytes] = {}
"""In a process that runs a `Program`, the snapshot of each source file, by path."""


def module_checksum(value: object) -> str | None:
    """The checksum of the file that defines a module, class or function.

    None for code in a notebook or in the main script, since a script is edited in order to resume.
    """
    if getattr(value, "__module__", None) == "__main__":
        return None
    try:
        file = inspect.getfile(value)  # type: ignore[arg-type]
        return file_checksum(file)
    except (TypeError, OSError):
        return None


def file_checksum(file: str) -> str:
    text = frozen[file] if file in frozen else Path(file).read_bytes()
    return hashlib.sha256(b"\n".join(text.splitlines())).hexdigest()


def checksums_of(files: Mapping[str, str]) -> dict[str, str]:
    """Each file's checksum, under the name that messages and job.json use for its module."""
    names = {name: Path(files[name]).stem if name == "__main__" else name for name in files}
    return {f"the module {names[name]}": file_checksum(file) for name, file in files.items()}


def imported_files() -> dict[str, str]:
    return {name: str(module.__file__) for name, module in user_modules().items()}


def _libraries() -> tuple[str, ...]:
    """The folders of Python itself, of fcgym, and of whatever pip has installed."""
    folders = [Path(entry).absolute() for entry in sys.path]
    installed = [f for f in folders if f.name.endswith("-packages") or any(f.glob("*.dist-info"))]
    fixed = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]
    return tuple(f"{f}{os.sep}" for f in (*fixed, *installed) if f != Path.cwd())


def user_modules() -> dict[str, ModuleType]:
    """The imported modules that belong to no library, including the main script."""
    libraries, modules = _libraries(), {}
    for name, module in sys.modules.copy().items():
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if _is_users(name, file, libraries) and module.__name__ == name:
            modules[name] = module
    return modules


def _is_users(name: str, file: object, libraries: tuple[str, ...]) -> bool:
    is_source = isinstance(file, str) and file.endswith(".py") and not file.startswith(libraries)
    return is_source and name.partition(".")[0] not in _OURS and _is_readable(str(file))


def _is_readable(file: str) -> bool:
    return file in frozen or os.access(file, os.R_OK)


def user_files() -> dict[str, str]:
    """The file of each of the user's modules, whether it is imported or only on the path."""
    libraries, search = _libraries(), [*sys.path, str(Path.cwd())]

    def walk(
        folders: Sequence[str], search: Sequence[str], prefix: str, depth: int = 0
    ) -> Iterator[tuple[str, str]]:
        for _, name, _ in pkgutil.iter_modules(folders):
            spec = PathFinder.find_spec(name, search)
            if spec and _is_users(prefix + name, spec.origin, libraries):
                yield prefix + name, str(spec.origin)
                inner = spec.submodule_search_locations or []
                yield from walk(inner, inner, f"{prefix}{name}.")
        for folder in _namespace_packages(folders) if depth < _DEEPEST_NAMESPACE else ():
            yield from walk([str(folder)], [str(folder)], f"{prefix}{folder.name}.", depth + 1)

    distinct = dict.fromkeys(map(os.path.abspath, search))
    own = [folder for folder in distinct if not f"{folder}{os.sep}".startswith(libraries)]
    return dict(walk(own, search, "")) | imported_files()


def _namespace_packages(folders: Sequence[str]) -> Iterator[Path]:
    """The subfolders that Python can import although they have no __init__.py."""
    for folder in folders:
        with contextlib.suppress(OSError):
            for path in Path(folder).absolute().iterdir():
                is_folder = path.name.isidentifier() and path.is_dir()
                if is_folder and not (path / "__init__.py").exists():
                    yield path
