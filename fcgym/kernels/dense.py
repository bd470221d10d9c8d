"""Linear layers, ReLU and LayerNorm over the first rows of small matrices, with their gradients.

Loops take LANES numbers at a time and products a whole tile, so they may run past the end of a
vector and past the last row. Each matrix comes from `room`, which leaves space for that.
"""

import numpy as np

from fcgym.kernels.jit import TILE_COLUMNS, TILE_ROWS, Array, inlined, subroutine
from fcgym.kernels.simd import (
    LANES,
    add_gradient_tile,
    broadcast,
    load,
    multiply_tile,
    relu,
    store,
    total,
    where_positive,
)

NORM_EPSILON = 1e-5
_SHORT_TILE = 4
"""The fewest rows that keep the processor busy."""
_CACHE_LINE = 16
"""The size of a cache line, in float32 numbers."""


def aligned_zeros(*shape: int) -> Array:
    """float32 zeros aligned to a cache line: a vector that spans two lines takes twice as long."""
    size = int(np.prod(shape))
    zeros = np.zeros(size + _CACHE_LINE, np.float32)
    start = -(zeros.ctypes.data // zeros.itemsize) % _CACHE_LINE
    return zeros[start : start + size].reshape(shape)


def room(*shape: int) -> Array:
    """Zeros of this shape, with the last two axes padded so that whole tiles fit."""
    *others, n_rows, n_columns = shape
    n_tiles = (n_columns + LANES) // TILE_COLUMNS + 1
    return aligned_zeros(*others, n_rows + -n_rows % TILE_ROWS, n_tiles * TILE_COLUMNS)


def panels(weight: Array, bias: Array | None = None) -> Array:
    """Repack linear layers (..., outputs, inputs) as (..., tiles, 1 + inputs, TILE_COLUMNS).

    Each panel covers one tile of outputs, and its first row holds the biases.
    """
    *others, n_out, n_in = weight.shape
    n_tiles = -(-n_out // TILE_COLUMNS)
    matrix = np.zeros((*others, 1 + n_in, n_tiles * TILE_COLUMNS), np.float32)
    matrix[..., 0, :n_out] = 0 if bias is None else bias
    matrix[..., 1:, :n_out] = weight.mT
    tiles = aligned_zeros(*others, n_tiles, 1 + n_in, TILE_COLUMNS)
    tiles[...] = matrix.reshape(*others, 1 + n_in, n_tiles, TILE_COLUMNS).swapaxes(-2, -3)
    return tiles


def transposed(layer: Array) -> Array:
    """The `panels` that carry a gradient from a layer's outputs back to its inputs."""
    *others, n_tiles, n_rows, _ = layer.shape
    weights = layer[..., 1:, :].swapaxes(-2, -3)
    return panels(weights.reshape(*others, n_rows - 1, n_tiles * TILE_COLUMNS))


@inlined
def _in_full_tiles(n_rows: int) -> int:
    """The number of rows to take in full tiles, so that short tiles finish with least waste."""
    whole, left = divmod(n_rows, TILE_ROWS)
    if left > _SHORT_TILE:
        whole += 1
    elif whole and 0 < left <= 2 * _SHORT_TILE - TILE_ROWS:
        whole -= 1
    return whole * TILE_ROWS


@subroutine
def linear(out: Array, inputs: Array, n_rows: int, layer: Array) -> None:
    middle = _in_full_tiles(n_rows)
    for tile in range(len(layer)):
        for row in range(0, middle, TILE_ROWS):
            multiply_tile(out, inputs, layer[tile], row, tile * TILE_COLUMNS, TILE_ROWS)
        for row in range(middle, n_rows, _SHORT_TILE):
            multiply_tile(out, inputs, layer[tile], row, tile * TILE_COLUMNS, _SHORT_TILE)


@subroutine
def add_gradient(gradient: Array, inputs: Array, d_outputs: Array, n_rows: int) -> None:
    """Add to a layer's `gradient`, shaped as its `panels` with TILE_ROWS - 1 more rows in each."""
    n_inputs = gradient.shape[1] - TILE_ROWS
    middle = _in_full_tiles(n_inputs)
    for tile in range(len(gradient)):
        panel, column = gradient[tile], tile * TILE_COLUMNS
        for at in range(0, middle, TILE_ROWS):
            add_gradient_tile(panel, inputs, d_outputs, n_rows, at, column, TILE_ROWS)
        for at in range(middle, n_inputs, _SHORT_TILE):
            add_gradient_tile(panel, inputs, d_outputs, n_rows, at, column, _SHORT_TILE)
        for i in range(0, TILE_COLUMNS, 2 * LANES):
            left, right = load(panel, 0, i), load(panel, 0, i + LANES)
            for row in range(n_rows):
                left = left + load(d_outputs, row, column + i)
                right = right + load(d_outputs, row, column + i + LANES)
            store(panel, 0, i, left)
            store(panel, 0, i + LANES, right)


@inlined
def rectify(out: Array, inputs: Array, n_rows: int, width: int) -> None:
    for row in range(n_rows):
        for i in range(0, width, LANES):
            store(out, row, i, relu(load(inputs, row, i)))


@inlined
def rectify_backward(d_in: Array, d_out: Array, signs: Array, n_rows: int, width: int) -> None:
    """ReLU's backward pass. `signs` may be the ReLU's inputs or its outputs."""
    for row in range(n_rows):
        for i in range(0, width, LANES):
            store(d_in, row, i, where_positive(load(signs, row, i), load(d_out, row, i)))


@inlined
def clear(matrix: Array, row: int, start: int, stop: int) -> None:
    for i in range(start, stop, LANES):
        store(matrix, row, i, broadcast(0.0))


@inlined
def add(sums: Array, terms: Array, n_rows: int, width: int) -> None:
    for row in range(n_rows):
        for i in range(0, width, LANES):
            store(sums, row, i, load(sums, row, i) + load(terms, row, i))


@inlined
def pool(pooled: Array, rows: Array, n_rows: int, width: int, scale: float) -> None:
    """Write the sum of the rows, times `scale`, as the first row of `pooled`."""
    for i in range(0, width, LANES):
        sums = broadcast(0.0)
        for row in range(n_rows):
            sums = sums + load(rows, row, i)
        store(pooled, 0, i, sums * broadcast(scale))


@inlined
def spread(rows: Array, pooled: Array, n_rows: int, width: int, scale: float) -> None:
    """Add the first row of `pooled`, times `scale`, to each of the rows."""
    for row in range(n_rows):
        for i in range(0, width, LANES):
            store(rows, row, i, load(rows, row, i) + load(pooled, 0, i) * broadcast(scale))


@subroutine
def normalise(out: Array, scales: Array, inputs: Array, n_rows: int, width: int) -> None:
    """LayerNorm with no weights, which leaves each row's factor in `scales`.

    `inputs` has zeros after each vector.
    """
    share = np.float32(1 / width)
    for row in range(n_rows):
        sums = squares = broadcast(0.0)
        for i in range(0, width, LANES):
            lanes = load(inputs, row, i)
            sums, squares = sums + lanes, squares + lanes * lanes
        mean = total(sums) * share
        variance = max(total(squares) * share - mean * mean, np.float32(0))
        scales[row] = np.float32(1) / np.sqrt(variance + np.float32(NORM_EPSILON))
        shift, scale = broadcast(-mean), broadcast(scales[row])
        for i in range(0, width, LANES):
            store(out, row, i, (load(inputs, row, i) + shift) * scale)


@subroutine
def normalise_backward(
    d_in: Array, d_out: Array, out: Array, scales: Array, n_rows: int, width: int
) -> None:
    """LayerNorm's backward pass, added to `d_in`. The width must be a multiple of LANES."""
    share = np.float32(1 / width)
    for row in range(n_rows):
        sums = products = broadcast(0.0)
        for i in range(0, width, LANES):
            lanes = load(d_out, row, i)
            sums, products = sums + lanes, products + lanes * load(out, row, i)
        shift, slope = broadcast(-total(sums) * share), broadcast(-total(products) * share)
        for i in range(0, width, LANES):
            centred = load(d_out, row, i) + shift + slope * load(out, row, i)
            store(d_in, row, i, load(d_in, row, i) + centred * broadcast(scales[row]))
