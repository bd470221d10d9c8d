"""Vector instructions for the networks' kernels.

numba vectorises a loop only for long rows, and a card's vector is short. So kernels work on
`Lanes`, which hold LANES numbers in one register. All matrices here are C-ordered and float32.
"""

import operator
from typing import TYPE_CHECKING

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from fcgym.kernels.jit import TILE_LANES, Array

LANES = 8

if TYPE_CHECKING:

    class Lanes:
        def __add__(self, other: "Lanes") -> "Lanes": ...
        def __mul__(self, other: "Lanes") -> "Lanes": ...

    def load(matrix: Array, row: int, column: int) -> Lanes: ...
    def store(matrix: Array, row: int, column: int, lanes: Lanes) -> None: ...
    def broadcast(number: float | np.float32) -> Lanes: ...
    def relu(lanes: Lanes) -> Lanes: ...
    def where_positive(signs: Lanes, lanes: Lanes) -> Lanes: ...
    def total(lanes: Lanes) -> np.float32: ...
    def multiply_tile(
        out: Array, inputs: Array, panel: Array, row: int, column: int, height: int
    ) -> None: ...
    def add_gradient_tile(
        panel: Array, inputs: Array, outputs: Array, n_rows: int, at: int, column: int, height: int
    ) -> None: ...

else:
    _number = ir.IntType(64)
    _VECTOR = ir.VectorType(ir.FloatType(), LANES)

    class Lanes(types.Type):
        pass

    _LANES = Lanes("Lanes")

    @register_model(Lanes)
    class _LanesModel(models.PrimitiveModel):
        def __init__(self, manager, kind):
            super().__init__(manager, kind, _VECTOR)

    def _address(builder, matrix, row, column):
        width = builder.extract_value(matrix.shape, 1)
        return builder.gep(matrix.data, [builder.add(builder.mul(row, width), column)])

    def _lanes_at(context, builder, signature, args):
        matrix = context.make_array(signature.args[0])(context, builder, args[0])
        return builder.bitcast(_address(builder, matrix, *args[1:3]), _VECTOR.as_pointer())

    def _in_every_lane(builder, number, vector):
        first = builder.insert_element(vector(None), number, cgutils.int32_t(0))
        zeros = ir.VectorType(cgutils.int32_t, vector.count)(None)
        return builder.shuffle_vector(first, first, zeros)

    @intrinsic
    def load(_context, matrix, row, column):
        """LANES numbers of a row, from this column on."""

        def emit(context, builder, signature, args):
            return builder.load(_lanes_at(context, builder, signature, args), align=4)

        return _LANES(matrix, types.int64, types.int64), emit

    @intrinsic
    def store(_context, matrix, row, column, lanes):
        """Overwrite LANES numbers of a row, from this column on."""

        def emit(context, builder, signature, args):
            builder.store(args[3], _lanes_at(context, builder, signature, args), align=4)

        return types.void(matrix, types.int64, types.int64, _LANES), emit

    @intrinsic
    def broadcast(_context, number):
        """The same number in every lane."""

        def emit(_context, builder, _signature, args):
            return _in_every_lane(builder, args[0], _VECTOR)

        return _LANES(types.float32), emit

    @intrinsic
    def relu(_context, lanes):
        """Negative numbers become 0. NaN stays NaN, as in torch."""

        def emit(_context, builder, _signature, args):
            zeros = _VECTOR(None)
            return builder.select(builder.fcmp_ordered("<", args[0], zeros), zeros, args[0])

        return _LANES(_LANES), emit

    @intrinsic
    def where_positive(_context, signs, lanes):
        """The lanes whose `signs` are positive, and 0 in the others: a ReLU's gradient."""

        def emit(_context, builder, _signature, args):
            zeros = _VECTOR(None)
            return builder.select(builder.fcmp_ordered(">", args[0], zeros), args[1], zeros)

        return _LANES(_LANES, _LANES), emit

    @intrinsic
    def total(_context, lanes):
        """The sum of the lanes."""

        def emit(_context, builder, _signature, args):
            sums, indices = args[0], ir.VectorType(cgutils.int32_t, LANES)
            for distance in (4, 2, 1):
                partners = indices([lane ^ distance for lane in range(LANES)])
                sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
            return builder.extract_element(sums, cgutils.int32_t(0))

        return types.float32(_LANES), emit

    def _define(operation, instruction):
        @intrinsic
        def apply(_context, one, other):
            return _LANES(one, other), lambda _c, builder, _s, args: instruction(builder, *args)

        @overload(operation)
        def for_lanes(one, other):
            return (lambda one, other: apply(one, other)) if one == other == _LANES else None

    _define(operator.add, ir.IRBuilder.fadd)
    _define(operator.mul, ir.IRBuilder.fmul)

    class _Tile:
        """A few rows of TILE_COLUMNS sums, which stay in registers."""

        _HALF = ir.VectorType(ir.FloatType(), TILE_LANES)

        def __init__(self, builder, first_rows):
            """It begins as the numbers at these (matrix, row, column)."""
            self._builder = builder
            self._sums = [
                [cgutils.alloca_once_value(builder, half) for half in self._load(*place)]
                for place in first_rows
            ]

        def _halves(self, matrix, row, column):
            builder = self._builder
            columns = column, builder.add(column, _number(TILE_LANES))
            starts = (_address(builder, matrix, row, each) for each in columns)
            return [builder.bitcast(start, self._HALF.as_pointer()) for start in starts]

        def _load(self, *place):
            return [self._builder.load(half, align=4) for half in self._halves(*place)]

        def add_outer_product(self, factors, vector):
            """Each row gains its factor times the vector. All are (matrix, row, column)."""
            builder, name = self._builder, f"llvm.fmuladd.v{TILE_LANES}f32"
            kind = ir.FunctionType(self._HALF, [self._HALF] * 3)
            fma = cgutils.get_or_insert_function(builder.module, kind, name)
            halves = self._load(*vector)
            for place, sums in zip(factors, self._sums, strict=True):
                factor = builder.load(_address(builder, *place))
                factor = _in_every_lane(builder, factor, self._HALF)
                for half, each in zip(halves, sums, strict=True):
                    builder.store(builder.call(fma, [factor, half, builder.load(each)]), each)

        def store(self, rows):
            for place, sums in zip(rows, self._sums, strict=True):
                for half, each in zip(self._halves(*place), sums, strict=True):
                    self._builder.store(self._builder.load(each), half, align=4)

    def _matrices(context, builder, signature, args):
        kinds_and_values = zip(signature.args[:3], args, strict=False)
        return [context.make_array(kind)(context, builder, it) for kind, it in kinds_and_values]

    def _from(builder, first, height):
        return [builder.add(first, _number(i)) for i in range(height.literal_value)]

    @intrinsic(prefer_literal=True)
    def multiply_tile(_context, out, inputs, panel, row, column, height):
        """Write a tile of `out`: `panel[0]`, the biases, plus rows of `inputs` times `panel[1:]`.

        `height` is a constant. BLAS would start threads, which spin on a busy machine.
        """

        def emit(context, builder, signature, args):
            out, inputs, panel = _matrices(context, builder, signature, args)
            rows, column = _from(builder, args[3], height), args[4]
            tile = _Tile(builder, [(panel, _number(0), _number(0))] * len(rows))
            depth = builder.sub(builder.extract_value(panel.shape, 0), _number(1))
            with cgutils.for_range(builder, depth) as loop:
                weights = panel, builder.add(loop.index, _number(1)), _number(0)
                tile.add_outer_product([(inputs, row, loop.index) for row in rows], weights)
            tile.store([(out, row, column) for row in rows])

        return types.void(out, inputs, panel, types.int64, types.int64, height), emit

    @intrinsic(prefer_literal=True)
    def add_gradient_tile(_context, panel, inputs, outputs, n_rows, at, column, height):
        """Add a tile of `inputs[:n_rows].T @ outputs[:n_rows]` to `panel[1:]`, from row `at`."""

        def emit(context, builder, signature, args):
            panel, inputs, outputs = _matrices(context, builder, signature, args)
            n_rows, at, column = args[3:6]
            columns = _from(builder, at, height)
            places = [(panel, builder.add(each, _number(1)), _number(0)) for each in columns]
            tile = _Tile(builder, places)
            with cgutils.for_range(builder, n_rows) as loop:
                factors = [(inputs, loop.index, each) for each in columns]
                tile.add_outer_product(factors, (outputs, loop.index, column))
            tile.store(places)

        return types.void(panel, inputs, outputs, *[types.int64] * 3, height), emit
