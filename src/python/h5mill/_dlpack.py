"""DLPack capsules of GPU memory.

NumPy makes the capsule, of an array that it never reads, and then the device in it is corrected. So
the deleter is NumPy's C code, which any thread may call, even while an exception is under way.
"""

import ctypes
from typing import Any

from numpy.typing import NDArray

CPU, CUDA = 1, 2

# Where DLTensor.device lies in DLManagedTensor and in DLManagedTensorVersioned.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def cuda_capsule(array: NDArray[Any], device: int, max_version: tuple[int, int] | None) -> object:
    capsule = array.__dlpack__(max_version=max_version)
    name = _name_of(capsule)
    place = _pointer_of(capsule, name) + _DEVICE_OFFSETS[name]
    (ctypes.c_int32 * 2).from_address(place)[:] = [CUDA, device]
    return capsule
