"""What the first call on a GPU sets up."""

import atexit
import os
import threading
from importlib.util import find_spec

from . import _native


def start() -> None:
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
