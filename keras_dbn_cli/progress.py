"""A progress line for each stage, with the time left."""

import sys
import time
from typing import Any

from tqdm import tqdm

from keras_dbn.callbacks import PretrainCallback
from keras_dbn.layers import RBMLayer
from keras_dbn.stage_titles import stage_title

_SHOWN = ("loss", "val_loss", "val_accuracy", "mean_absolute_error", "swap_rate")
_PACE = {"smoothing": 0, "delay": 2}  # The mean pace, which in the first seconds is mostly noise.


class _Log:
    def write(self, text: str) -> None:
        if text.strip():  # tqdm wipes a line with spaces, and starts one with a carriage return.
            print(text.strip(), flush=True)


class Progress(PretrainCallback):
    """Redraws one line on a terminal. In a log file, it adds a line every ten seconds."""

    def __init__(self, stage: str) -> None:
        super().__init__()
        fold, _, stage = stage.rpartition("/")
        self._prefix = fold and f"{stage_title(fold)}, "
        self._title = self._prefix + stage_title(stage)

    def on_layer_begin(self, index: int, rbm: RBMLayer) -> None:
        size = f"{rbm.visible.width}-{rbm.hidden.width}"
        size = f"{rbm.units} filters" if rbm.coupling.is_shared else size
        self._title = f"{self._prefix}Layer {index + 1} ({size})"

    def on_train_begin(self, logs: Any = None) -> None:
        self._started, self._epoch, self._logs = time.perf_counter(), -1, dict[str, float]()
        self._bar: tqdm | None = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._epoch < 0 < epoch:
            print(f"{self._title}: resuming after epoch {epoch}.")
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._logs |= logs or {}
        done = self._epoch + (batch + 1) / (self.params["steps"] or 1)
        if self._bar is None:  # The first block includes compiling, so the pace starts after it.
            file, interval = (sys.stdout, 0.2) if sys.stdout.isatty() else (_Log(), 10)
            output = {"file": file, "mininterval": interval, "miniters": 0, "leave": False}
            self._bar = tqdm(initial=done, total=self.params["epochs"], **_PACE, **output)
        self._bar.bar_format = self._line("{remaining} left")
        self._bar.update(done - self._bar.n)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._logs |= logs or {}

    def on_train_end(self, logs: Any = None) -> None:
        if self._bar is not None:
            self._bar.close()
            took = tqdm.format_interval(time.perf_counter() - self._started)
            print(self._line(f"took {took}"), flush=True)

    def _line(self, timing: str) -> str:
        figures = "  ".join(f"{key} {self._logs[key]:.4g}" for key in _SHOWN if key in self._logs)
        epoch = f"{self._epoch + 1}/{self.params['epochs']}"
        return f"{self._title}: epoch {epoch}, {timing}  {figures}"
