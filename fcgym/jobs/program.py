"""A snapshot of a user's program, for other processes to run later.

The other process imports the user's modules from the snapshot of their source. Each name then gets
the value that it had in the snapshot, if the import gave it another. The main script cannot be run
again, so the parts of it that the function uses are pickled, and become the new `__main__`.
"""

import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import inspect
import io
import linecache
import pickle
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from fcgym.jobs import code
from fcgym.jobs.cluster import AnyDevicePickler

Address = tuple[str, ...]
"""A module's name, and the attributes that lead from that module to a value."""
_SCRIPT: Address = ("__main__",)
_TENSORS: Address = ("<tensors>",)
"""Tensors are pickled together, since a network and its optimiser must go on sharing them."""
_IMMUTABLE = str, bytes, int, float, tuple, frozenset, type(None)


class Program:
    def __init__(self, function: Callable[..., Any], callers_modules: Collection[str]) -> None:
        """`callers_modules` were imported by the caller, who may have changed their values."""
        script = vars(sys.modules["__main__"])
        self._argv = list(sys.argv)
        self._script: dict[str, Any] = {
            name: script[name] for name in ("__file__", "__package__") if name in script
        }
        self._files, self._imported = code.user_files(), set(code.imported_files())
        self._texts = {file: Path(file).read_bytes() for file in self._files.values()}

        modules = [
            module
            for name, module in code.user_modules().items()
            if name in callers_modules and name != "__main__"
        ]
        values = dict(each for m in modules for each in _values_in(m, (m.__name__,), m))
        # An object that several names share belongs to the module that was imported first.
        homes = {id(v): at for at, v in reversed(values.items()) if len(at) == 2 and _is_shared(v)}
        # The defaults of a dataclass's __init__ hold a sentinel, which is compared by identity.
        homes |= {id(v): ("dataclasses", k) for k, v in vars(dataclasses).items() if _is_shared(v)}
        seen: dict[int, Any] = {}
        self._values = {at: _pickled(value, at, homes, seen) for at, value in values.items()}
        self._callers_modules = {module.__name__ for module in modules}
        own_kinds = {*self._callers_modules, "types", "argparse"}  # the last two have namespaces
        for at, value in values.items():
            if self._values[at] is None and type(value).__module__ in own_kinds:  # it holds a lock
                self._values |= {a: _pickled(v, a, homes, seen) for a, v in _attributes(value, at)}

        file = io.BytesIO()
        pickler = _Pickler(file, (), homes, seen)
        try:
            pickler.dump(function)
            seen |= {id(m): m for m in modules}  # the script may import one for its effects alone
            pickler.dump({k: v for k, v in script.items() if id(v) in seen and k[:2] != "__"})
        except Exception as error:
            raise ValueError(
                f"each run has a process of its own, so what it uses must pickle: {error}. "
                "Make that object inside the function, or in a module"
            ) from error
        self._function = file.getvalue()
        self._tensors = _pickled({n: v for n, v in seen.items() if _is_tensor(v)}, _TENSORS, {}, {})

    def restore(self, script: dict[str, Any]) -> Callable[..., Any]:
        """Load the snapshot here, with `script` as the globals, and return the function."""
        sys.argv[:] = self._argv
        del script["__file__"]
        script.update(self._script)
        code.frozen.update(self._texts)
        importer = _Importer(self, script)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), importer)
        if "__main__" in self._files:
            _show_frozen_text(self._files["__main__"])
        unpickler = importer.unpickler(self._function)
        function: Callable[..., Any] = unpickler.load()
        script.update(unpickler.load())
        return function


def _values_in(owner: Any, at: Address, module: ModuleType) -> Iterator[tuple[Address, Any]]:
    """Each value that a caller may have set in a module or a class, and its functions' code."""
    if getattr(module.__spec__, "_initializing", False):  # the module is still being imported
        return
    for name, value in vars(owner).copy().items():
        here, is_function = (*at, name), inspect.isfunction(value)
        is_own = is_function and value.__code__.co_filename == module.__file__
        if is_own:
            yield (*here, "__code__"), value.__code__
        if is_own or (is_function and name == "__init__"):  # which a dataclass writes itself
            for part in ("__defaults__", "__kwdefaults__"):
                yield (*here, part), getattr(value, part)
        if name.startswith("__" if owner is module else "_") or ".".join(here) in sys.modules:
            continue
        if _name_of(value) == ".".join(here) and inspect.isclass(value):
            yield from _values_in(value, here, module)
        elif is_function or inspect.isclass(value) or not hasattr(type(value), "__get__"):
            yield here, value


def _attributes(value: object, at: Address) -> Iterator[tuple[Address, Any]]:
    """The public attributes of a user's object that have immutable values."""
    for name, inner in getattr(value, "__dict__", {}).items():
        if isinstance(inner, _IMMUTABLE) and not name.startswith("_"):
            yield (*at, name), inner


def _name_of(value: Any) -> str | None:
    return f"{value.__module__}.{value.__qualname__}" if inspect.isclass(value) else None


def _is_shared(value: object) -> bool:
    """Whether the value's identity matters, and pickle would not preserve it."""
    return not (isinstance(value, (*_IMMUTABLE, type, ModuleType)) or inspect.isroutine(value))


def _is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _cached(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(AnyDevicePickler):
    """Pickles the script's globals and module-level objects by address, and not by value."""

    def __init__(
        self, file: io.BytesIO, own: Address, homes: Mapping[int, Address], seen: dict[int, Any]
    ) -> None:
        super().__init__(file)
        self._own, self._homes, self._seen = own, homes, seen
        self._script = vars(sys.modules["__main__"])
        self.globals_ref[id(self._script)] = self._script  # cloudpickle would make a copy

    def persistent_id(self, value: object) -> Address | None:
        self._seen[id(value)] = value
        if _is_tensor(value) and self._own != _TENSORS:
            return *_TENSORS, str(id(value))
        home = _SCRIPT if value is self._script else self._homes.get(id(value))
        return None if home == self._own else home

    def reducer_override(self, value: Any) -> Any:
        """`functools.cache` pickles by name, but the script's names are restored only later."""
        if isinstance(value, functools._lru_cache_wrapper) and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _pickled(
    value: object, at: Address, homes: Mapping[int, Address], seen: dict[int, Any]
) -> bytes | None:
    """The value's pickle, or None if it cannot be pickled, as a lock cannot."""
    file = io.BytesIO()
    with contextlib.suppress(Exception):
        _Pickler(file, at, homes, seen).dump(value)
        return file.getvalue()
    return None


class _Importer:
    """Imports the user's modules from their frozen text, and gives them the caller's values."""

    def __init__(self, program: Program, script: dict[str, Any]) -> None:
        self._files, self._imported, self._script = program._files, program._imported, script
        self._packages = {n[:i] for n in self._files for i, char in enumerate(n) if char == "."}
        self._callers_modules = program._callers_modules
        self._values = dict(program._values)
        self._tensors = functools.cache(lambda: pickle.loads(program._tensors or b""))
        self._depth = 0

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        if name not in self._files and name not in self._packages:
            return None
        found = None if name in self._imported else PathFinder.find_spec(name, path)
        file = found.origin if found else self._files.get(name)
        if file not in code.frozen:  # another module of that name, or a package with no file
            return found or ModuleSpec(name, None, is_package=True)
        loader = _FrozenLoader(name, file, self._importing)
        return importlib.util.spec_from_file_location(name, file, loader=loader)

    @contextlib.contextmanager
    def _importing(self, name: str) -> Iterator[None]:
        """Apply the caller's values as soon as none of the caller's modules is mid-import."""
        is_callers = name in self._callers_modules
        self._depth += is_callers
        try:
            yield
        finally:
            self._depth -= is_callers
        if not self._depth:
            for at in [at for at in self._values if at[0] in sys.modules]:
                self._set(at)

    def _set(self, at: Address) -> None:
        if at not in self._values:
            return
        wanted = self._values.pop(at)
        try:
            owner = functools.reduce(getattr, at[1:-1], sys.modules[at[0]])
            if not hasattr(owner, at[-1]) or wanted != _pickled(getattr(owner, at[-1]), at, {}, {}):
                if wanted is None:
                    raise ValueError("its value cannot be pickled")
                if (value := self.unpickler(wanted).load()) is not getattr(owner, at[-1], self):
                    setattr(owner, at[-1], value)
        except Exception as error:
            name = ".".join(at)
            message = f"{name} cannot be sent to a run, which imports its first value: {error}"
            warnings.warn(message, stacklevel=1)

    def _value_at(self, at: Address) -> Any:
        if at == _SCRIPT:
            return self._script
        if at[:1] == _TENSORS:
            return self._tensors()[int(at[1])]
        module = importlib.import_module(at[0])
        self._set(at)
        return getattr(module, at[1])

    def unpickler(self, data: bytes) -> pickle.Unpickler:
        class Unpickler(pickle.Unpickler):
            persistent_load = staticmethod(self._value_at)

        return Unpickler(io.BytesIO(data))


class _FrozenLoader(SourceFileLoader):
    def __init__(self, name: str, file: str, importing: Callable[[str], Any]) -> None:
        super().__init__(name, file)
        self._importing = importing

    def get_code(self, _: str) -> CodeType:
        _show_frozen_text(self.path)
        return compile(code.frozen[self.path], self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        with self._importing(self.name):
            super().exec_module(module)


def _show_frozen_text(file: str) -> None:
    """Make tracebacks, pdb and compilers that read source see the snapshot of this file."""
    text = importlib.util.decode_source(code.frozen[file])
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
