"""The types of the package's arguments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, get_args

if TYPE_CHECKING:
    from typing_extensions import Buffer as Buffer
else:
    Buffer = bytes | bytearray | memoryview


class SupportsDLPack(Protocol):
    """An array of NumPy, PyTorch, CuPy or any other library that exports DLPack."""

    def __dlpack__(self, /) -> Any: ...
    def __dlpack_device__(self, /) -> tuple[Any, int]: ...


class SupportsArray(Protocol):
    """A scalar of NumPy."""

    def __array__(self, /) -> Any: ...


Array: TypeAlias = SupportsDLPack | Buffer
Scalar: TypeAlias = SupportsArray | complex
Source: TypeAlias = Array | Scalar
Factor: TypeAlias = Array | SupportsArray | float | None
Factors: TypeAlias = Factor | Sequence[Factor]
Options: TypeAlias = tuple[Factor, Factor, Factor, bool] | None
Operation: TypeAlias = Literal["sum", "product", "min", "max"]
Mode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
MODES = get_args(Mode)
Comparison: TypeAlias = Literal["<", "<=", "==", "!=", ">=", ">"]

# The offsets of a part of a tensor, and its shape.
Box: TypeAlias = tuple[Sequence[int], Sequence[int]]
