"""Copies between any two strided arrays at the speed of memcpy, on NVIDIA GPUs and CPUs."""

import atexit
import contextlib
import functools
import os
import queue
import threading
import time
from importlib.util import find_spec

from . import _native
from ._dlpack import LEGACY_STREAM, Operand, SupportsDLPack, check_writable, handle_of

__all__ = ["SupportsDLPack", "copy", "explain"]

_FIRST_PROCESS = os.getpid()


def copy(src: SupportsDLPack, dst: SupportsDLPack, stream: object = None) -> None:
    """Does `dst[...] = src`, with broadcasting, and with conversion if the dtypes differ.

    Arrays that overlap give the result of reading all of `src` first. A copy on a GPU is queued on
    the current stream of the arrays' library, or after that stream's work on `stream`: a stream of
    PyTorch or CuPy, or a handle. If either array is on the host, the call waits for the copy.

    Raises TypeError for dtypes that do not convert or an array with a mask or a unit, ValueError
    for shapes that do not match or a read-only `dst`, BufferError for an array that DLPack cannot
    describe, and RuntimeError if CUDA fails.
    """
    source, target, gpu = _operands(src, dst)
    if gpu is None:
        if stream is not None:
            raise ValueError("a stream was given, but neither array is on a GPU")
        # A child of fork has none of its parent's threads.
        _native.copy_on_host(source.export(), target.export(), os.getpid() == _FIRST_PROCESS)
        return

    _find_nvrtc()
    followers = []
    if stream is None:
        sides = (side for side in (target, source) if side.gpu == gpu)
        handle, *others = (side.current_stream or LEGACY_STREAM for side in sides)
        followers = [other for other in others if other != handle]
    else:
        handle = handle_of(stream)
    pending = _native.copy_on_gpu(
        source.export(handle), target.export(handle), gpu, handle, followers
    )
    if source.gpu is None or target.gpu is None:
        pending.wait()
    else:
        _keeper().put(pending)


def explain(src: SupportsDLPack, dst: SupportsDLPack) -> str:
    """Says how `copy` would run, in words for people. It touches neither array."""
    source, target, gpu = _operands(src, dst)
    return _native.explain(source.export(), target.export(), gpu)


def _operands(src: SupportsDLPack, dst: SupportsDLPack) -> tuple[Operand, Operand, int | None]:
    """The two sides, and the GPU that makes the copy."""
    source, target = Operand(src), Operand(dst)
    check_writable(dst)
    return source, target, source.gpu if target.gpu is None else target.gpu


@functools.cache
def _find_nvrtc() -> None:
    """NVIDIA's wheels, which PyTorch's depend on, install into the package `nvidia`."""
    if not os.environ.get("RESTRIDE_NVRTC") and (package := find_spec("nvidia")):
        any(map(_native.load_nvrtc, package.submodule_search_locations or ()))


@functools.cache
def _keeper() -> "queue.SimpleQueue[_native.Pending | None]":
    """The queue of a thread that lets go of each copy's arrays when it is done."""
    copies: queue.SimpleQueue[_native.Pending | None] = queue.SimpleQueue()

    def keep() -> None:
        while pending := copies.get():
            # A fault of the GPU is sticky, and so is raised by the caller's next use of it.
            with contextlib.suppress(RuntimeError):
                pending.wait()
            del pending
            # Waking for each of many small copies would take the GIL from their caller each time.
            if copies.empty():
                time.sleep(0.001)

    thread = threading.Thread(target=keep, name="restride", daemon=True)
    thread.start()

    @atexit.register
    def finish() -> None:
        """Python ends a daemon thread wherever it is, which inside a deleter aborts the process."""
        copies.put(None)
        thread.join()

    return copies
