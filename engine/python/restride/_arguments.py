"""What the public functions' arguments have in common."""

from collections.abc import Iterable
from typing import Any

from ._shapes import shape_of
from ._types import Factor, Options

# What a call that leaves its destination out might put in that place.
_SETTINGS = (int, float, str, list, tuple)


def check_dst(dst: Any, usage: str, *for_new: object) -> None:
    """Refuses a setting in a destination's place, and keywords that describe a new result.

    `usage` shows the call without a destination.
    """
    if type(dst) in _SETTINGS:
        raise TypeError(
            f"a destination must be an array, not {type(dst).__name__}; without one, the later "
            f"arguments are keywords, as in {usage}"
        )
    for keyword in for_new:
        if keyword is not None:
            raise TypeError(
                f"a destination has its own dtype and shape; for a new array use {usage}"
            )


def check_no_dst(**for_dst: object) -> None:
    """Refuses arguments that mean nothing without a destination."""
    for name, value in for_dst.items():
        if value is not None:
            raise TypeError(f"{name} needs a destination")


def check_extent(name: str, extent: int | None, dst: Any, axis: int) -> None:
    """Refuses an extent that was given beside a destination, unless that has it too."""
    if extent is not None and [*shape_of(dst)][axis : axis + 1] != [extent]:
        raise ValueError(f"{name} is {extent}, but the destination has shape {[*shape_of(dst)]}")


def required(name: str, value: Any) -> Any:
    if value is None:
        raise TypeError(f"the argument {name} is missing")
    return value


def listed(numbers: Any) -> list[int]:
    if isinstance(numbers, int):
        return [numbers]
    return [*numbers] if isinstance(numbers, Iterable) else [numbers]


def options_of(scale: Factor, offset: Factor, divisor: Factor, saturate: bool) -> Options:
    is_plain = scale is None and offset is None and divisor is None and saturate
    return None if is_plain else (scale, offset, divisor, bool(saturate))


def has_factors(options: Options) -> bool:
    return options is not None and any(factor is not None for factor in options[:3])


def options_of_list(count: int, scale: Any, offset: Any, divisor: Any, saturate: bool) -> list[Any]:
    """No options, or one for all `count` pieces, or one for each if a factor is a list."""
    if scale is None and offset is None and divisor is None and saturate:
        return []
    factors, length = {"scale": scale, "offset": offset, "divisor": divisor}, 1
    for name, factor in factors.items():
        if isinstance(factor, (list, tuple)) and (length := len(factor)) != count:
            raise ValueError(f"{name} is a list of {length}, but there are {count} pieces")
    lists = [it if isinstance(it, (list, tuple)) else [it] * length for it in factors.values()]
    return [(*each, bool(saturate)) for each in zip(*lists, strict=True)]


def with_factors(arrays: list[Any], options: list[Any]) -> list[Any]:
    return [*arrays, *(factor for each in options for factor in each)] if options else arrays
