"""Checkpoints from which a fit goes on exactly as if it had not stopped."""

import json
import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.training.loop import build_for, fit
from keras_dbn.training.workers import is_chief

FORMAT = 1
_KEPT = 2  # The one before the newest is there in case the newest is damaged.
# What Keras's EarlyStopping, ReduceLROnPlateau and ModelCheckpoint remember between epochs.
_CALLBACK_STATE = ("wait", "best", "best_epoch", "stopped_epoch", "cooldown_counter")

_log = logging.getLogger(__name__)


def fit_resumably(
    model: keras.Model,
    x: Any,
    y: Any = None,
    *,
    folder: Path | None,
    callbacks: Sequence[keras.callbacks.Callback],
    **arguments: Any,
) -> keras.callbacks.History:
    """Runs `fit` with a checkpoint in `folder` after each epoch, from the newest one there."""
    if folder is None:
        return fit(model, x, y, callbacks=callbacks, **arguments)
    build_for(model, x, y, arguments.get("batch_size"))
    checkpoint = _Checkpoint(folder, model, callbacks)
    if checkpoint.finished(arguments["epochs"]):
        history = keras.callbacks.History()
        history.set_model(model)
        history.epoch, history.history = list(range(checkpoint.epoch)), checkpoint.history
        return history
    history = fit(
        model, x, y, callbacks=[*callbacks, checkpoint], initial_epoch=checkpoint.epoch, **arguments
    )
    history.epoch, history.history = list(range(checkpoint.epoch)), checkpoint.history
    return history


class _Checkpoint(keras.callbacks.Callback):
    """Restores the newest sound checkpoint, and writes one after each epoch and one at the end.

    It must be the last callback, to see what the others did. The files are NumPy archives, which
    carry checksums and are read without pickle.
    """

    def __init__(self, folder: Path, model: keras.Model, others: Sequence[Any]) -> None:
        super().__init__()
        self._folder, self._others = folder, others
        self._variables = [*model.weights, *model.optimizer.variables]
        self.epoch, self._stopped, self._ended = 0, False, False
        self.history: dict[str, list[float]] = {}
        self._saved_callbacks: list[dict[str, Any]] = []
        if is_chief(model.distribute_strategy):
            folder.mkdir(parents=True, exist_ok=True)
        for path in reversed(self._files()):
            try:
                with np.load(path) as archive:
                    arrays = dict(archive)
                state = json.loads(arrays.pop("state").item())
            except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
                _log.warning(
                    f"{path} is damaged ({error}). Going back to the checkpoint before it."
                )
            else:
                with model.distribute_strategy.scope():
                    self._restore(path, state, arrays)
                break

    def finished(self, epochs: int) -> bool:
        return self._ended and (self._stopped or self.epoch >= epochs)

    def on_train_begin(self, logs: dict | None = None) -> None:
        for callback, state in zip(self._others, self._saved_callbacks, strict=False):
            if state.pop("class") == type(callback).__name__:
                vars(callback).update(state)
        self.model.stop_training = self._stopped

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(np.asarray(value).tolist())
        self.epoch, self._stopped = epoch + 1, bool(self.model.stop_training)
        self._write(ended=False)

    def on_train_end(self, logs: dict | None = None) -> None:
        self._write(ended=True)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("epoch_*.npz"))

    def _write(self, ended: bool) -> None:
        if not is_chief(self.model.distribute_strategy):
            return
        arrays = {f"variable_{i}": variable.numpy() for i, variable in enumerate(self._variables)}
        callbacks = []
        for number, callback in enumerate(self._others):
            own = {name: vars(callback)[name] for name in _CALLBACK_STATE if name in vars(callback)}
            own = {name: np.asarray(value).tolist() for name, value in own.items()}
            callbacks.append({"class": type(callback).__name__, **own})
            for i, weight in enumerate(getattr(callback, "best_weights", None) or ()):
                arrays[f"best_{number}_{i}"] = weight
        state = {
            "format": FORMAT,
            "epoch": self.epoch,
            "stopped": self._stopped,
            "ended": ended,
            "history": self.history,
            "callbacks": callbacks,
        }
        path = self._folder / f"epoch_{self.epoch:06}{'_final' * ended}.npz"
        with written_whole(path) as scratch:
            np.savez(scratch, state=json.dumps(state), **arrays)
        sound = [file for file in self._files() if file <= path]
        for stale in {*self._folder.glob(".partial-*"), *self._files()} - {*sound[-_KEPT:]}:
            stale.unlink()

    def _restore(self, path: Path, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        saved = [value for name, value in arrays.items() if name.startswith("variable_")]
        shapes = [[tuple(each.shape) for each in group] for group in (saved, self._variables)]
        if state["format"] != FORMAT or shapes[0] != shapes[1]:
            raise InputError(
                f"{path} belongs to another model or optimizer: it holds weights of the shapes "
                f"{shapes[0]}, not {shapes[1]}. Use another checkpoint folder."
            )
        for variable, value in zip(self._variables, saved, strict=True):
            variable.assign(value)
        self.epoch, self.history = state["epoch"], state["history"]
        self._stopped, self._ended = state["stopped"], state["ended"]
        self._saved_callbacks = state["callbacks"]
        for number, own in enumerate(self._saved_callbacks):
            if best := [v for name, v in arrays.items() if name.startswith(f"best_{number}_")]:
                own["best_weights"] = best
