from collections.abc import Sequence
from typing import final

from ._types import Array, Box, Options, Scalar, Source

MAX_PIECES: int

def copy(src: Source, dst: Array, stream: object, options: Options, /) -> None: ...
def explain(src: Source, dst: Array, options: Options, /) -> str: ...
def copy_reshaped(src: Array, dst: Array, stream: object, /) -> None: ...
def rearranged_shape(
    shape: Sequence[int], pattern: str, extents: dict[str, int], /
) -> list[int]: ...
def rearrange(
    src: Array, pattern: str, dst: Array, stream: object, extents: dict[str, int], /
) -> None: ...
def copy_many(srcs: list[Array], dsts: list[Array], stream: object, /) -> None: ...
def copy_indexed(
    srcs: list[Array],
    dsts: list[Array],
    indices: tuple[tuple[Array | None, int], tuple[Array | None, int]],
    skip_negative: bool,
    disjoint: bool,
    skipped: Array | None,
    max_sms: int | None,
    options: list[Options],
    stream: object,
    /,
) -> None: ...
def concat(srcs: list[Array], dst: Array, axis: int, stream: object, /) -> None: ...
def split(src: Array, dsts: list[Array], axis: int, stream: object, /) -> None: ...
def pad(
    src: Array, dst: Array, before: list[int], mode: str, value: Scalar, stream: object, /
) -> None: ...
def roll(src: Array, dst: Array, shifts: list[int], axes: list[int], stream: object, /) -> None: ...
def scan(
    src: Array,
    dst: Array,
    op: str,
    axis: int,
    exclusive: bool,
    reverse: bool,
    initial: complex | None,
    keys: Array | None,
    stream: object,
    /,
) -> None: ...
def reduce_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    op: str,
    count: Array | None,
    stream: object,
    /,
) -> int | None: ...
def unique(src: Array, dst: Array, count: Array | None, stream: object, /) -> int | None: ...
def unique_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    count: Array | None,
    stream: object,
    /,
) -> int | None: ...
def select_if(
    src: Array, dst: Array, op: str, value: float, count: Array | None, stream: object, /
) -> int | None: ...
def select_flagged(
    src: Array, flags: Array, dst: Array, count: Array | None, stream: object, /
) -> int | None: ...
def select_masked(
    src: Array, mask: Array, dst: Array, bit_offset: int, count: Array | None, stream: object, /
) -> int | None: ...
def run_length_encode(
    src: Array, keys: Array, lengths: Array, count: Array | None, stream: object, /
) -> int | None: ...
def non_trivial_runs(
    src: Array, offsets: Array, lengths: Array, count: Array | None, stream: object, /
) -> int | None: ...
def run_length_decode(
    keys: Array, lengths: Array, dst: Array, count: Array | None, stream: object, /
) -> int | None: ...
def copy_buffers(
    src: Array,
    dst: Array,
    src_offsets: Array,
    dst_offsets: Array,
    lengths: Array,
    skipped: Array | None,
    stream: object,
    /,
) -> int | None: ...
def load_nvrtc(folder: str) -> bool: ...
def stay_on_one_thread() -> None: ...
def keep_until_stopped() -> None: ...
def stop_keeping() -> None: ...
def mesh_boxes(
    shape: Sequence[int], mesh: Sequence[int], placements: Sequence[int | None], /
) -> list[tuple[list[int], list[int]]]: ...

@final
class Reshard:
    def __new__(
        cls, src_boxes: Sequence[Box], dst_boxes: Sequence[Box], rank: int, /
    ) -> Reshard: ...
    def counts(self) -> tuple[list[int], list[int]]: ...
    def fingerprint(self) -> int: ...
    def pack(self, src: Array, send: Array, stream: object, /) -> None: ...
    def unpack(
        self, src: Array, recv: Array, dst: Array, stream: object, only_checks: bool, /
    ) -> None: ...
