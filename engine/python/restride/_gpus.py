"""What the first call on a GPU sets up, and what one on another stream tells PyTorch."""

import atexit
import os
import sys
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from . import _native


def start() -> None:
    # Only a released wheel has this folder.
    _native.use_precompiled(os.path.join(os.path.dirname(__file__), "kernels"))
    # NVIDIA's wheels, which PyTorch's depend on, install into the package `nvidia`.
    if not os.environ.get("RESTRIDE_NVRTC") and (package := find_spec("nvidia")):
        any(map(_native.load_nvrtc, package.submodule_search_locations or ()))

    keeper = threading.Thread(target=_native.keep_until_stopped, name="restride", daemon=True)
    keeper.start()

    @atexit.register
    def finish() -> None:
        """Python ends a daemon thread wherever it is, which inside a deleter aborts the process."""
        _native.stop_keeping()
        keeper.join()


def record_stream(tensors: Sequence[Any], stream: object, relay: int | None) -> None:
    """Keeps PyTorch's allocator from reusing the tensors' memory before the stream's work is done.

    `relay` is the handle of a stream that waits for `stream`, if that is not PyTorch's own.
    """
    if relay is not None:
        stream = sys.modules["torch"].cuda.ExternalStream(relay, tensors[0].device)
    for tensor in tensors:
        tensor.record_stream(stream)
