"""One call into the library: its options, messages, progress and interruption."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any, TypedDict

from ._interrupts import on_ctrl_c
from ._library import Pointer, UsageError, Warning, error_of, ffi, from_c, lib, to_c
from ._progress import ProgressBar
from ._results import copy_results

SnapshotCallback = Callable[[Any, int], object]


class Options(TypedDict, total=False):
    """The command's options, with underscores for its dashes, and three more.

    gpu       the index of the GPU; by default the thread's present one
    comm      an mpi4py communicator, all of whose ranks make the same call
    progress  whether to show a bar; by default in a terminal or a notebook

    `snapshot` may also be a function. It is called every two seconds, on the calling thread, with
    the results so far and the number of frames that they stand for.
    """

    backend: str | None
    threads: int | None
    buffers: int | None
    streams: int | None
    batch: int | None
    host_memory: int | str | None
    device_memory: int | str | None
    overwrite: bool
    resume: bool
    shards: bool
    no_sync: bool
    follow: float | None
    snapshot: str | os.PathLike[str] | SnapshotCallback | None
    rank_timeout: float | None
    report: str | os.PathLike[str] | None
    trace: str | os.PathLike[str] | None
    gpu: int | None
    comm: Any
    progress: bool | None


def with_snapshots_as(form: Callable[[Any], object], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with a callback that gets `form` of the results that it got before."""
    if not callable(callback := options.get("snapshot")):
        return dict(options)
    return {**options, "snapshot": lambda results, done: callback(form(results), done)}


def as_text(value: object) -> bytes:
    return to_c(value if isinstance(value, bytes | os.PathLike) else str(value))


def _interrupt(kind: type, error: BaseException, traceback: TracebackType) -> None:
    """Python runs its signal handlers in a callback, so this is where Ctrl-C arrives. That can
    be before the callback's first line, so its argument `handle` is taken from its frame."""
    context = ffi.from_handle(traceback.tb_frame.f_locals["handle"])
    context.interruption = error
    lib.h5mill_cancel(context.handle, ffi.NULL)


def _take_message(handle: Pointer, level: int, text: Pointer) -> None:
    if level == lib.H5MILL_WARNING:
        ffi.from_handle(handle).warnings.append(from_c(text))
    else:
        severity = logging.INFO if level == lib.H5MILL_NOTICE else logging.CRITICAL
        logging.getLogger("h5mill").log(severity, "%s", from_c(text))


def _take_progress(handle: Pointer, progress: Pointer) -> None:
    ffi.from_handle(handle).bar.show(progress.fraction, progress.seconds, progress.bytes)


def _take_snapshot(handle: Pointer, results: Pointer, frames_done: int) -> None:
    listener = ffi.from_handle(handle)
    if not listener.interruption:
        listener.on_snapshot(copy_results(results), frames_done)


_ON_SNAPSHOT = ffi.callback("h5mill_snapshot_callback", _take_snapshot, onerror=_interrupt)
_ON_MESSAGE = ffi.callback("h5mill_message_callback", _take_message, onerror=_interrupt)
_ON_PROGRESS = ffi.callback("h5mill_progress_callback", _take_progress, onerror=_interrupt)


def _for_user(message: str) -> str:
    """The user knows neither the lines of a job that this package wrote, nor its results' names."""
    message = re.sub(r"^<job>[:\d]*: (dataset /#\d+: )?", "", message)
    flags = "|".join(Options.__annotations__).replace("_", "-")
    return re.sub(rf"(?<!\S)--({flags})\b", lambda it: f"{it[1].replace('-', '_')}=", message)


def _caller_level() -> int:
    """The stack level, for this function's caller, of the first frame outside the package."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level


class Listener:
    """What the callbacks fill in."""

    def __init__(self, handle: Pointer, shows_progress: bool | None) -> None:
        self.handle = handle
        self.warnings: list[str] = []
        self.interruption: BaseException | None = None
        self.on_snapshot: SnapshotCallback | None = None
        self.bar = ProgressBar(shows_progress)


class Context:
    """For one thread at a time."""

    def __init__(self, options: Mapping[str, Any], is_quiet: bool = False) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise UsageError(f"there is no option {min(unknown)!r}; see h5mill.Options")
        self.handle = lib.h5mill_context_create()
        self._listener = Listener(self.handle, options.get("progress"))
        self._follows = options.get("follow") is not None
        self._user_data = ffi.new_handle(self._listener)
        if not is_quiet:
            lib.h5mill_on_message(self.handle, _ON_MESSAGE, self._user_data)
        lib.h5mill_on_progress(self.handle, _ON_PROGRESS, self._user_data)
        try:
            for name, value in options.items():
                if value is not None and name != "progress":
                    self._set(name, value)
        except BaseException:
            self.close()
            raise

    def _set(self, name: str, value: object) -> None:
        if name == "snapshot" and callable(value):
            self._listener.on_snapshot = value
            lib.h5mill_on_snapshot(self.handle, _ON_SNAPSHOT, self._user_data)
            return
        if name == "snapshot" and not isinstance(value, str | bytes | os.PathLike):
            raise UsageError(f"snapshot takes a path or a function, not {value!r}")
        if name != "comm":
            option = to_c(name.replace("_", "-"))
            self.check(lib.h5mill_set_option(self.handle, option, as_text(value)))
            return
        mpi = sys.modules.get("mpi4py.MPI")
        if not mpi or not isinstance(value, mpi.Intracomm) or value == mpi.COMM_NULL:
            raise UsageError(f"comm takes an mpi4py communicator, not {value!r}")
        self.check(lib.h5mill_set_comm(self.handle, ffi.cast("void *", mpi._addressof(value))))

    def call(self, function: Any, *arguments: object) -> None:
        """Calls and checks a function of the library that may wait for frames."""
        if not self._follows:
            return self.check(function(*arguments))
        with on_ctrl_c(lambda: lib.h5mill_cancel(self.handle, ffi.NULL)):
            status = function(*arguments)
        return self.check(status)

    def check(self, status: int) -> None:
        """Gives the warnings of the last call, and raises its failure."""
        listener = self._listener
        listener.bar.close()
        interruption, listener.interruption = listener.interruption, None
        if interruption:
            raise interruption
        message = _for_user(from_c(lib.h5mill_error(self.handle)))
        while listener.warnings:
            warnings.warn(_for_user(listener.warnings.pop(0)), Warning, stacklevel=_caller_level())
        if status != lib.H5MILL_OK:
            raise error_of(status, message)

    def close(self) -> None:
        handle, self.handle = self.handle, ffi.NULL
        lib.h5mill_context_destroy(handle)

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()
