"""An array of a library that exports whatever a test asks for."""

import ctypes

import numpy as np

IS_COPIED, IS_PADDED = 2, 4


class Header(ctypes.Structure):
    """The start of a DLManagedTensorVersioned."""

    _fields_ = (
        ("version_context_deleter", ctypes.c_uint64 * 3),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
    )


pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Immutable:
    """Exports a NumPy array on `device`, with some fields of the header replaced."""

    def __init__(self, array, device=(1, 0), **fields):
        self.array, self.device, self.fields, self.streams = np.asarray(array), device, fields, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **options):
        self.streams.append(stream)
        capsule = self.array.__dlpack__(**options)
        header = Header.from_address(pointer_in(capsule, b"dltensor_versioned"))
        header.device[:] = self.device
        for name, value in self.fields.items():
            setattr(header, name, value)
        return capsule


class Array(Immutable):
    def __setitem__(self, index, value):
        self.array[index] = value
