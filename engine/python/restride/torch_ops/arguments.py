"""Passes any call's arguments through an operator, so that no function needs a schema of its own.

The tensors and the integers go into two lists. All else is written as a Python literal, the
*form*, in which dicts stand for what is no literal. `(x, [3], "edge")` becomes
`[x]`, `[3]` and `({'tensor':0},[{'integer':0},],'edge',)`.
"""

import ast
import functools
from collections.abc import Sequence
from typing import Any

import torch

from .._native import VERSION as _VERSION

_INT64 = 2**63


def as_tensor(array: Any) -> Any:
    """Under the compiler, NumPy's scalars are arrays too."""
    if isinstance(array, torch.Tensor):
        return array
    if not hasattr(array, "ndim"):
        raise TypeError(f"only tensors can be traced, and not a {type(array).__name__}")
    return torch.as_tensor(array)


def fits_int64(number: int) -> bool:
    return -_INT64 <= number < _INT64


def place_in(tensors: list[Any], tensor: Any) -> int:
    """A tensor that is given twice stays one, so that a call in place is known as such."""
    for place, known in enumerate(tensors):
        if known is tensor:
            return place
    tensors.append(tensor)
    return len(tensors) - 1


def packed(value: Any, tensors: list[Any], integers: list[int]) -> str:
    """The form of `value`. Its tensors and its integers are added to the lists."""
    if isinstance(value, (list, tuple)):
        items = "".join([packed(item, tensors, integers) + "," for item in value])
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if value is None or isinstance(value, (bool, str)):
        return repr(value)
    if isinstance(value, torch.dtype):
        return f"{{'dtype':'{value}'}}"
    if isinstance(value, (int, torch.SymInt)) and fits_int64(value):
        integers.append(value)
        return f"{{'integer':{len(integers) - 1}}}"
    if isinstance(value, (int, float, torch.SymFloat)):
        # The graph then holds for this value alone.
        value = torch.fx.experimental.symbolic_shapes.guard_scalar(value)
        return f"{value}" if isinstance(value, int) else f"{{'float':'{value}'}}"
    if isinstance(value, complex):
        return f"{{'complex':'{value}'}}"
    return f"{{'tensor':{place_in(tensors, as_tensor(value))}}}"


def form_of(arguments: tuple[Any, ...], tensors: list[Any], integers: list[int]) -> str:
    """PyTorch's caches know a graph by its text. With the version, none outlives an upgrade."""
    return f"{packed(arguments, tensors, integers)} # {_VERSION}"


_parsed = functools.lru_cache(maxsize=4096)(ast.literal_eval)


def unpacked(form: str, tensors: Sequence[Any], integers: Sequence[int]) -> Any:
    def value_of(literal: Any) -> Any:
        match literal:
            case list() | tuple():
                return type(literal)(map(value_of, literal))
            case {"tensor": place}:
                return tensors[place]
            case {"integer": place}:
                return integers[place]
            case {"dtype": name}:
                return getattr(torch, name.removeprefix("torch."))
            case {"float": text}:
                return float(text)
            case {"complex": text}:
                return complex(text)
        return literal

    return value_of(_parsed(form))
