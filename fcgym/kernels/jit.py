"""How kernels are compiled and cached, and the few machine operations that numba lacks.

Only this file and simd.py use numba's private parts. pyproject.toml caps numba for their sake.
"""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import caching, cgutils, compiler_lock, event, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
"""One element of a structured array. Kernels pass it by reference."""

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels never allocate, so they can do without numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_HAS_AVX512 = "+avx512f" in (numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten())
TILE_LANES = 16 if _HAS_AVX512 else 8
TILE_ROWS = 8 if _HAS_AVX512 else 6
TILE_COLUMNS = 2 * TILE_LANES
"""A tile is the part of a matrix product whose sums fit in the processor's registers."""


def _source_digest() -> str:
    """Hash the kernels' source and host settings, since a cache may move to another processor."""
    digest = hashlib.sha256(f"{numba.config.BOUNDSCHECK} {TILE_ROWS} {TILE_COLUMNS}".encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_DIGEST = _source_digest()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load a cached kernel without importing all that numba could compile.

        Those imports double the start-up time. Cached kernels do not need them, and a compilation
        still makes them.
        """
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
        return None


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Ignore NUMBA_DISABLE_JIT, which is for users' own code: kernels cannot run as Python."""
    with compiler_lock.global_compiler_lock:
        disabled = numba.config.DISABLE_JIT
        numba.config.DISABLE_JIT = False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


def kernel(function: _Function) -> _Function:
    """Compile, on first use, a function that Python calls. It releases the GIL."""
    # numba names cache files after the function and watches its own file only. The digest
    # makes an edit to any kernel's source a cache miss.
    function.__qualname__ += f"_{_DIGEST}"
    with _jit_enabled():
        compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled.compile = _jit_enabled()(compiled.compile)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile on each run
        compiled._cache = _Cache(function)
    return cast(_Function, compiled)


def for_arguments_like(compiled: _Function, *arguments: Any) -> _Function:
    """Specialise a kernel to these arguments' types: numba's dispatch takes as long as a step."""
    dispatcher: Any = compiled
    return cast(_Function, dispatcher.compile(tuple(map(numba.typeof, arguments))))


def on_compile(callback: Callable[[], None]) -> contextlib.AbstractContextManager[Any]:
    """A context manager that calls `callback` whenever a cache miss starts a compilation."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _event: Any) -> None:
            callback()

        def on_end(self, _event: Any) -> None:
            pass

    manager: contextlib.AbstractContextManager[Any]
    manager = event.install_listener("numba:compile", Listener())
    return manager


def inlined(function: _Function) -> _Function:
    """Compile a function into the kernels that call it. Python cannot call it."""
    return _helper(function, forceinline=True)


def subroutine(function: _Function) -> _Function:
    """Like `inlined`, for a function that is too large to copy into each caller."""
    return _helper(function, forceinline=False)


def _helper(function: _Function, forceinline: bool) -> _Function:
    with _jit_enabled():
        compile_it = numba.njit(no_cpython_wrapper=True, forceinline=forceinline, **_OPTIONS)
        compiled: Any = compile_it(function)
    resolve = compiled.get_call_template

    # Left alone, numba compiles a helper again for each width of integer and each constant.
    def resolve_widened(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return resolve(tuple(map(_widened, arguments)), keywords)

    compiled.get_call_template = resolve_widened
    return cast(_Function, compiled)


def _widened(argument: Any) -> Any:
    plain = types.unliteral(argument)
    return types.int64 if isinstance(plain, types.Integer) and plain.bitwidth < 64 else plain


if TYPE_CHECKING:

    def count(bits: int) -> int: ...
    def lowest(bits: int) -> int: ...
    def dot(one: tuple[int, ...], other: tuple[int, ...]) -> int: ...
    def scratch(layout: np.dtype[Any]) -> Record: ...
    def copy_record(target: Record, source: Record) -> None: ...
    def prefetch(array: Array, index: int) -> None: ...

else:

    @intrinsic
    def count(_context, bits):
        """The number of set bits."""
        return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])

    @intrinsic
    def lowest(_context, bits):
        """The index of the lowest set bit, or 64."""

        def emit(_context, builder, _signature, args):
            return builder.cttz(args[0], cgutils.false_bit)

        return types.int64(types.int64), emit

    @intrinsic
    def dot(_context, one, other):
        """The sum of products of two tuples of integers, as far as the shorter one goes."""

        def emit(context, builder, signature, args):
            total = context.get_constant(types.int64, 0)
            for i in range(min(map(len, signature.args))):
                left, right = (
                    context.cast(builder, builder.extract_value(value, i), kinds[i], types.int64)
                    for value, kinds in zip(args, signature.args, strict=True)
                )
                total = builder.add(total, builder.mul(left, right))
            return total

        return types.int64(one, other), emit

    @intrinsic
    def scratch(_context, layout):
        """An uninitialised record on the caller's stack."""

        def emit(context, builder, signature, _args):
            record = cgutils.alloca_once(builder, context.get_data_type(signature.return_type))
            record.align = 32
            return record

        return layout.dtype(layout), emit

    @intrinsic
    def copy_record(_context, target, source):
        """Overwrite one record with another of the same layout."""

        def emit(context, builder, _signature, args):
            size = context.get_constant(types.intp, target.size)
            cgutils.raw_memcpy(builder, args[0], args[1], size, 1)

        return (types.void(target, source), emit) if target == source else None

    @intrinsic
    def prefetch(_context, array, index):
        """Have the processor start to load an item. An index out of range does no harm."""

        def emit(context, builder, signature, args):
            data = context.make_array(array)(context, builder, args[0]).data
            address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
            flags = [cgutils.int32_t(flag) for flag in (0, 0, 1)]  # to read once, as data
            kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [address, *flags])

        return types.void(array, types.int64), emit
