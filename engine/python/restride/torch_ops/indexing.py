"""The index arithmetic of patterns, pads and gathers, on sizes that may be symbols."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from .. import _native

Groups = tuple[tuple[str, ...], ...]


@functools.lru_cache(maxsize=1024)
def _parsed(rank: int, pattern: str, given: tuple[str, ...]) -> tuple[Groups, ...]:
    sides = _native.pattern_axes(rank, pattern, dict.fromkeys(given, 1))
    return tuple(tuple(map(tuple, side)) for side in sides)


def _pattern_axes(rank: int, pattern: str, given: tuple[str, ...]) -> tuple[Groups, ...]:
    return _parsed(rank, pattern, given)


# This is `torch.compiler.assume_constant_result`, which would import the whole compiler.
_pattern_axes._dynamo_marked_constant = True  # type: ignore[attr-defined]


def pattern_steps(
    shape: Sequence[int], pattern: str, extents: dict[str, int]
) -> tuple[list[int], list[int], list[int]]:
    """The shape that splits the source's axes, their new order, and the result's shape."""
    left, right = _pattern_axes(len(shape), pattern, tuple(extents))
    sizes = {}
    for extent, group in zip(shape, left, strict=True):
        known = math.prod([extents[name] for name in group if name in extents])
        for name in group:
            sizes[name] = extents[name] if name in extents else extent // known
        if math.prod([sizes[name] for name in group]) != extent:
            raise ValueError(f"pattern {pattern!r}: the axis {group} cannot have extent {extent}")
    names = [name for group in left for name in group]
    order = [names.index(name) for group in right for name in group]
    merged = [math.prod([sizes[name] for name in group]) for group in right]
    return [sizes[name] for name in names], order, merged


def padded_places(extent: int, widths: Sequence[int], mode: str, device: Any) -> Any:
    """For each place along a padded axis, the place in the source that it repeats."""
    if extent == 0:
        raise ValueError(f"an empty axis cannot be padded in the mode {mode!r}")
    places = torch.arange(-widths[0], extent + widths[1], device=device)
    if mode == "edge" or extent == 1:
        return places.clamp(0, extent - 1)
    if mode == "wrap":
        return places % extent
    # A reflection turns on the last element, and a symmetry after it.
    period, mirror = (2 * extent - 2,) * 2 if mode == "reflect" else (2 * extent, 2 * extent - 1)
    return torch.minimum(places % period, mirror - places % period)


def unravelled(entries: Any, extents: Sequence[int]) -> tuple[Any, ...]:
    """An index for each of the axes that the entries count through. The first is not wrapped."""
    indices = []
    for extent in extents[:0:-1]:
        indices.append(entries % extent)
        entries = entries // extent
    return (entries, *indices[::-1])
