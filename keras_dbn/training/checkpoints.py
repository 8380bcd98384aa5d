"""Checkpoints from which a fit goes on exactly as if it had not stopped."""

import collections
import contextlib
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_dbn.errors import InputError
from keras_dbn.files import leftovers_in, require_local, written_whole
from keras_dbn.formats import FORMAT, require_format
from keras_dbn.training.another_run import AnotherRun
from keras_dbn.training.identity import describe_data, describe_settings
from keras_dbn.training.loop import agreed_seed, build_for, fit
from keras_dbn.training.workers import is_chief, sum_over_replicas

# It stands among the run's settings, where every release looks, so that an older one refuses too.
_FORMAT_KEY = "the format"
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
    basis: str | None = None,
    **arguments: Any,
) -> keras.callbacks.History:
    """Runs `fit` with a checkpoint in `folder` after each epoch, from the newest one there.

    Checkpoints of other data or settings are refused, but `epochs` may be raised. A data set starts
    again at its beginning, so it resumes bit for bit only if every epoch yields the same batches.

    `basis` stands for the weights from which `x` was computed. The data is then not compared, and
    training starts afresh if the checkpoints have another basis.
    """
    require_local("The checkpoint folder", folder)
    if folder is None:
        return fit(model, x, y, callbacks=callbacks, **arguments)
    build_for(model, x, y, arguments.get("batch_size"))
    run = describe_settings(model, arguments)
    if basis is None:
        run |= describe_data(x, y, arguments)
    seed, epochs = agreed_seed(model, arguments.pop("seed", None)), arguments.get("epochs", 1)
    checkpoint = _Checkpoint(Path(folder), callbacks, {"run": run, "basis": basis, "seed": seed})
    checkpoint.set_model(model)
    state = checkpoint.restore(epochs)
    if state["ended"]:
        history = keras.callbacks.History()
        history.set_model(model)
    else:
        arguments |= {"initial_epoch": state["epoch"], "seed": state["seed"]}
        history = fit(model, x, y, callbacks=[*callbacks, checkpoint], **arguments)
    history.epoch, history.history = list(range(state["epoch"])), state["history"]
    return history


def checkpoints_in(folder: Path | None) -> list[Path]:
    """Returns a folder's checkpoint files, oldest first."""
    return [] if folder is None else sorted(folder.glob("epoch_*.npz"))


class _Checkpoint(keras.callbacks.Callback):
    """Restores the newest sound checkpoint, and writes one after each epoch and one at the end.

    It must be the last callback, to see what the others did. The files are NumPy archives, which
    carry checksums and are read without pickle.
    """

    def __init__(self, folder: Path, others: Sequence[Any], identity: dict[str, Any]) -> None:
        super().__init__()
        self._folder = folder
        self._state: dict[str, Any] = identity | {"epoch": 0, "stopped": False, "ended": False}
        self._state |= {"history": {}, "callbacks": {}}
        self._best_weights: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        # Named by class, so that each finds its state though others are added or left out.
        classes = [type(other).__name__ for other in others]
        self._others = {
            f"{name}_{classes[:position].count(name)}": others[position]
            for position, name in enumerate(classes)
        }

    def restore(self, epochs: int) -> dict[str, Any]:
        """Loads the checkpoint to go on from, and returns the state, which stays up to date."""
        strategy = self.model.distribute_strategy
        if is_chief(strategy):
            with self._writing():
                self._folder.mkdir(parents=True, exist_ok=True)
        sum_over_replicas(strategy, 0)  # Waits until the chief has written all that it will.
        for path, state, arrays in self._sound_files():
            self._refuse_another_run(path, state, epochs)
            if state["basis"] != self._state["basis"]:
                _log.warning(f"The layers under {path} have changed. Training this one afresh.")
                break
            # The end of a fit may swap in other weights, so a longer one starts before it.
            if not state["ended"] or state["stopped"] or state["epoch"] == epochs:
                with strategy.scope():
                    self._load(state, arrays)
                break
        epoch = self._state["epoch"]
        if sum_over_replicas(strategy, epoch) != epoch * strategy.num_replicas_in_sync:
            raise InputError(
                f"The workers found different checkpoints in {self._folder}. Put it on a file "
                "system that they share."
            )
        return self._state

    def on_train_begin(self, logs: dict | None = None) -> None:
        for name, callback in self._others.items():
            vars(callback).update(self._state["callbacks"].get(name, {}))
            if name in self._best_weights:
                callback.best_weights = self._best_weights[name]
        self.model.stop_training = self._state["stopped"]

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        for name, value in (logs or {}).items():
            self._state["history"].setdefault(name, []).append(np.asarray(value).tolist())
        self._state.update(epoch=epoch + 1, stopped=bool(self.model.stop_training))
        self._write()

    def on_train_end(self, logs: dict | None = None) -> None:
        self._state["ended"] = True
        self._write()

    def _variables(self) -> list[keras.Variable]:
        return [*self.model.variables, *self.model.optimizer.variables]

    def _sound_files(self) -> Iterator[tuple[Path, dict[str, Any], dict[str, np.ndarray]]]:
        """Yields the checkpoints that can be read, newest first."""
        for path in reversed(checkpoints_in(self._folder)):
            try:
                with path.open("rb") as file:
                    arrays = dict(np.load(file))
                saved = json.loads(arrays.pop("state").item())
                number = int(saved["run"].pop(_FORMAT_KEY, 1))
                # A newer format may hold other things, and is not damaged for that.
                state = {name: saved[name] for name in self._state} if number <= FORMAT else {}
            except Exception as error:  # Damaged archives raise errors of many classes.
                _log.warning(
                    f"{path} is damaged ({error}). Going back to the checkpoint before it."
                )
            else:
                require_format(number, path)
                yield path, state, arrays

    def _refuse_another_run(self, path: Path, state: dict[str, Any], epochs: int) -> None:
        differences = [
            f"{name} was {state['run'][name]}, and is now {value}"
            for name, value in self._state["run"].items()
            if state["run"].get(name, value) != value
        ]
        if state["epoch"] > epochs:
            differences.append(f"it has had {state['epoch']} epochs, and `epochs` is now {epochs}")
        if differences:
            raise AnotherRun(path, "; ".join(differences))

    def _load(self, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        for number, variable in enumerate(self._variables()):
            variable.assign(arrays.pop(f"variable.{number}"))
        for name, weight in arrays.items():
            self._best_weights[name.split(".")[0]].append(weight)
        self._state.update(state)

    def _write(self) -> None:
        if not is_chief(self.model.distribute_strategy):
            return
        if not all(np.isfinite(weight.numpy()).all() for weight in self.model.trainable_weights):
            return  # The last good state stays.
        arrays = {f"variable.{i}": variable.numpy() for i, variable in enumerate(self._variables())}
        for name, callback in self._others.items():
            kept = [key for key in _CALLBACK_STATE if key in vars(callback)]
            own = {key: np.asarray(vars(callback)[key]).tolist() for key in kept}
            self._state["callbacks"][name] = own
            for number, weight in enumerate(getattr(callback, "best_weights", None) or ()):
                arrays[f"{name}.{number}"] = weight
        suffix = "_final" if self._state["ended"] else ""
        path = self._folder / f"epoch_{self._state['epoch']:06}{suffix}.npz"
        state = self._state | {"run": self._state["run"] | {_FORMAT_KEY: str(FORMAT)}}
        with self._writing():
            with written_whole(path) as scratch:
                np.savez(scratch, state=json.dumps(state), **arrays)
            files = checkpoints_in(self._folder)
            sound = [file for file in files if file <= path]
            for stale in {*leftovers_in(self._folder), *files} - {*sound[-_KEPT:]}:
                stale.unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write a checkpoint in {self._folder}: {error.strerror or error}. It must "
                "be a writable folder on a disk with free space. Earlier checkpoints are kept."
            ) from error
