"""A progress line for each stage, with the time left."""

import math
import sys
import time
from typing import Any

from keras_dbn.callbacks import PretrainCallback
from keras_dbn.layers import RBMLayer
from keras_dbn.stage_titles import stage_title

_SETTLING_SECONDS = 2  # A pace measured over less time is mostly noise.


class Progress(PretrainCallback):
    """Redraws one line on a terminal. In a log file, it adds a line every ten seconds."""

    def __init__(self, stage: str) -> None:
        super().__init__()
        self._title = stage_title(stage)
        self._on_terminal = sys.stdout.isatty()

    def on_layer_begin(self, index: int, rbm: RBMLayer) -> None:
        self._title = f"Layer {index + 1} ({rbm.visible.width}-{rbm.units})"

    def on_train_begin(self, logs: Any = None) -> None:
        self._started, self._shown = time.perf_counter(), -math.inf
        self._first: tuple[float, float] | None = None
        self._epoch, self._logs = -1, dict[str, float]()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._epoch < 0 < epoch:
            print(f"{self._title}: resuming after epoch {epoch}.")
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        now, done = time.perf_counter(), self._epoch + (batch + 1) / (self.params["steps"] or 1)
        self._logs |= logs or {}
        if self._first is None:  # The first block includes compiling, so the pace starts after it.
            self._first = (now, done)
        seconds, epochs = now - self._first[0], done - self._first[1]
        is_due = now - self._shown > (0.2 if self._on_terminal else 10)
        if is_due and seconds >= _SETTLING_SECONDS and done < self.params["epochs"]:
            left = seconds / epochs * (self.params["epochs"] - done)
            self._show(f"{_clock(left)} left", end="" if self._on_terminal else "\n")
            self._shown = now

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._logs |= logs or {}

    def on_train_end(self, logs: Any = None) -> None:
        if self._epoch >= 0:
            self._show(f"took {_clock(time.perf_counter() - self._started)}", end="\n")

    def _show(self, timing: str, end: str) -> None:
        names = [
            n
            for n in ("loss", "val_loss", "val_accuracy", "mean_absolute_error", "swap_rate")
            if n in self._logs
        ]
        figures = "  ".join(f"{name} {self._logs[name]:.4g}" for name in names)
        epoch = f"{self._epoch + 1}/{self.params['epochs']}"
        line = f"{self._title}: epoch {epoch}, {timing}  {figures}"
        print(f"\r{line}\x1b[K" if self._on_terminal else line, end=end, flush=True)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"
