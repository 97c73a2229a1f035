"""Ctrl-C while the library waits for a file or a frame.

Python runs its signal handlers only in a callback, and such a wait makes none. But the signal's
number reaches the wake-up descriptor at once, where another thread can see it.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def on_ctrl_c(cancel: Callable[[], object]) -> Iterator[None]:
    """Calls `cancel` on another thread, where Ctrl-C is about to raise KeyboardInterrupt here."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    outer = signal.set_wakeup_fd(writer)

    def watch() -> None:
        while (number := os.read(reader, 1)) != b"\0":
            if number[0] == signal.SIGINT:
                cancel()
            if outer >= 0:  # as of asyncio
                with contextlib.suppress(OSError):
                    os.write(outer, number)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(outer)
        os.write(writer, b"\0")
        watcher.join()
        os.close(reader)
        os.close(writer)
