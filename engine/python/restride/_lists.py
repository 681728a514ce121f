"""Many copies in one call, and the operations that are made of them. All convert as `copy` does."""

from collections.abc import Iterable

from ._backend import backend
from ._libraries import pieces, shape_of
from ._types import Array, Mode, Scalar, Source


def copy_many(srcs: Iterable[Array], dsts: Iterable[Array], stream: object = None) -> None:
    """Does `copy(src, dst)` for each pair, in as few launches as pays.

    Each pair has its own shape, strides and dtypes. A destination may share no element with another
    one, or with another pair's source. An error names its piece by position.

    >>> halves, total = np.zeros(2, np.float16), np.zeros((2, 2), int)
    >>> restride.copy_many([np.array([0.5, 3]), np.array([1, 2])], [halves, total])
    >>> halves.tolist(), total.tolist()
    ([0.5, 3.0], [[1, 2], [1, 2]])
    """
    backend().copy_many(pieces(srcs), pieces(dsts), stream)


def concat(srcs: Iterable[Array], dst: Array, axis: int = 0, stream: object = None) -> None:
    """Does `dst[...] = np.concatenate(srcs, axis)`.

    >>> restride.concat([np.ones((2, 1)), np.eye(2)], dst := np.empty((2, 3), int), axis=-1)
    >>> dst.tolist()
    [[1, 1, 0], [1, 0, 1]]
    """
    backend().concat(pieces(srcs), dst, axis, stream)


def split(src: Array, dsts: Iterable[Array], axis: int = 0, stream: object = None) -> None:
    """Gives each destination as much of `axis` as it has room for. Together they take it all.

    >>> restride.split(np.arange(5), parts := [np.empty(2, int), np.empty(3, float)])
    >>> [part.tolist() for part in parts]
    [[0, 1], [2.0, 3.0, 4.0]]
    """
    backend().split(src, pieces(dsts), axis, stream)


def fill(dst: Array, value: Source, stream: object = None) -> None:
    """Does `dst[...] = value`. A CUDA graph keeps a scalar, and reads an array at each replay.

    >>> restride.fill((dst := np.zeros(5, int))[::2], 7)
    >>> dst.tolist()
    [7, 0, 7, 0, 7]
    """
    backend().copy(value, dst, stream, None)


def pad(
    src: Array,
    dst: Array,
    before: int | Iterable[int],
    mode: Mode = "constant",
    value: Scalar = 0,
    stream: object = None,
) -> None:
    """Copies `src` to index `before` of `dst`, and writes all around it as `np.pad` would.

    `before` has a width for each axis, or one for all. `value` is that of the mode "constant". Its
    default of 0 gives zero bytes to any dtype.

    >>> restride.pad(np.array([1, 2, 3]), dst := np.empty(11, int), [1], "reflect")
    >>> dst.tolist()
    [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2]
    """
    widths = [*before] if isinstance(before, Iterable) else [before] * len(shape_of(src))
    backend().pad(src, dst, widths, mode, value, stream)


def _listed(numbers: int | Iterable[int]) -> list[int]:
    return [*numbers] if isinstance(numbers, Iterable) else [numbers]


def roll(
    src: Array,
    dst: Array,
    shifts: int | Iterable[int],
    axes: int | Iterable[int],
    stream: object = None,
) -> None:
    """Does `dst[...] = np.roll(src, shifts, axes)`. The two may be the same array.

    >>> restride.roll(items := np.arange(5), items, 2, 0)
    >>> items.tolist()
    [3, 4, 0, 1, 2]
    """
    shifts, axes = _listed(shifts), _listed(axes)
    # One shift or one axis serves all of the other list.
    if len(shifts) == 1:
        shifts = shifts * len(axes)
    elif len(axes) == 1:
        axes = axes * len(shifts)
    backend().roll(src, dst, shifts, axes, stream)
