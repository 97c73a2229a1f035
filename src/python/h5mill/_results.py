"""The library's arrays as NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import Pointer, ffi, from_c, lib


def shape_of(array: Pointer) -> tuple[int, ...]:
    return tuple(array.shape[0 : array.ndim])


class Memory:
    """Lends memory of the library to NumPy, which keeps this and so `owner` alive."""

    def __init__(
        self, data: Pointer, shape: tuple[int, ...], dtype: np.dtype[Any], owner: object
    ) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (int(ffi.cast("uintptr_t", data)), False),
            "shape": shape,
            "typestr": dtype.str,
        }


def view_result(results: Pointer, index: int) -> NDArray[Any]:
    array = lib.h5mill_results_array(results, index)
    shape, dtype = shape_of(array), np.dtype(from_c(array.dtype))
    if not array.data:
        return np.empty(shape, dtype)
    return np.asarray(Memory(array.data, shape, dtype, results))


def copy_results(results: Pointer) -> dict[str, NDArray[Any]]:
    """By their paths."""
    return {
        from_c(lib.h5mill_results_path(results, i)): view_result(results, i).copy()
        for i in range(lib.h5mill_results_count(results))
    }
