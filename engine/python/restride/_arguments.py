"""What the public functions' arguments have in common."""

from collections.abc import Iterable
from typing import Any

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
