"""libh5mill, bound by cffi from its own header, and the errors that it gives."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import cffi

_FOLDER = Path(__file__).parent

# What cffi gives for a C value.
Pointer = Any

ffi: Any = cffi.FFI()
ffi.cdef(
    re.sub(
        r"(?ms)^#ifdef __cplusplus.*?^#endif|^#[^\n]*",
        "",
        (_FOLDER / "h5mill.h").read_text("utf-8"),
    )
)
# The library looks there for OpenBLAS and for NVIDIA's libraries.
os.environ.setdefault("H5MILL_SITE_PACKAGES", os.pathsep.join(map(str, sys.path)))
lib: Any = ffi.dlopen(str(_FOLDER / "libh5mill.so"))


class Error(Exception):
    """Any failure of h5mill. `status` is the command's exit code for it."""

    __module__ = "h5mill"
    status = 1


class UsageError(Error, ValueError, TypeError):
    """A wrong call or expression."""

    __module__ = "h5mill"
    status = 2


class Unsupported(UsageError, AttributeError):
    """Something of NumPy's that the language lacks."""

    __module__ = "h5mill"


class Stopped(Error):
    """The run has stopped early, as when no frame has come within `follow` seconds. Its work on an
    output file is saved for `resume=True`."""

    __module__ = "h5mill"
    status = 75


class Warning(UserWarning):
    """The category of h5mill's warnings."""

    __module__ = "h5mill"


def error_of(status: int, message: str) -> Error:
    kinds = {kind.status: kind for kind in (Error, UsageError, Stopped)}
    return kinds[status](message)


def to_c(text: str | bytes | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError(f"{text!r} holds a NUL character")
    return encoded


def from_c(text: Pointer) -> str:
    return str(ffi.string(text), errors="replace")


def version() -> str:
    return from_c(lib.h5mill_version())
