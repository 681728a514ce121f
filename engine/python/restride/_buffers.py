"""The address of a buffer, which Python gives only to C."""

import ctypes
import sys
from typing import Any

# Any strides, but no pointers to follow.
_STRIDED = 0x18
_NATIVE_ORDERS = "@=" + ("<" if sys.byteorder == "little" else ">!")
# NumPy's letter for each kind of number, and the formats that are of that kind.
_KINDS = {"i": "b h i l q n", "u": "B H I L Q N c", "f": "e f d", "b": "?", "c": "Zf Zd"}


class _Buffer(ctypes.Structure):
    """A `Py_buffer`."""

    _fields_ = (("start", ctypes.c_void_p), ("others", ctypes.c_void_p * 10))


_get = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


def describe(array: Any) -> tuple[memoryview, int, int]:
    """A view that holds the memory, the address of index zero, and the letter of its kind or 0."""
    try:
        view = memoryview(array)
    except TypeError:
        name = type(array).__name__
        raise TypeError(f"{name} is not an array: it has neither DLPack nor a buffer") from None
    buffer = _Buffer()
    _get(view, ctypes.byref(buffer), _STRIDED)
    start = buffer.start or 0
    _release(ctypes.byref(buffer))
    code = view.format.lstrip(_NATIVE_ORDERS)
    kind = next((ord(kind) for kind, codes in _KINDS.items() if code in codes.split()), 0)
    return view, start, kind
