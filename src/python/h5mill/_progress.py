"""A progress bar for runs that take a while."""

import sys
import warnings
from typing import Any

_QUIET_SECONDS = 0.5


def _has_viewer() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def _open_bar() -> Any:
    """tqdm draws a widget in a notebook that has them, and text anywhere else."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm

    unmonitored = type("Bar", (tqdm,), {"monitor_interval": 0})  # which would leave a thread
    layout = "h5mill {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
    return unmonitored(total=1.0, leave=False, miniters=0, bar_format=layout)


class ProgressBar:
    def __init__(self, is_wanted: bool | None) -> None:
        self._is_wanted = is_wanted
        self._bar: Any = None

    def show(self, fraction: float, seconds: float, decoded: int) -> None:
        if self._bar is None:
            if not (
                self._is_wanted
                or self._is_wanted is None
                and seconds > _QUIET_SECONDS
                and _has_viewer()
            ):
                return
            self._bar = _open_bar()
        self._bar.set_postfix_str(f"{decoded / max(seconds, 1e-9) / 1e9:.1f} GB/s", refresh=False)
        self._bar.update(min(fraction, 1.0) - self._bar.n)

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.close()
