"""A training run from its flags to its folder and its export."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import keras
import pandas as pd
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from keras_dbn.export import export_saved_model
from keras_dbn.pipeline import Context
from keras_dbn.runs import folder
from keras_dbn.runs.findings import Findings
from keras_dbn.runs.report import write_report
from keras_dbn.runs.tables import write_table
from keras_dbn.training.workers import is_chief
from keras_dbn_settings import Settings


@dataclasses.dataclass(frozen=True, eq=False)
class Product:
    """What a task hands back: a model to export, and what to report on it."""

    model: Any
    save: Callable[[Path], None]
    findings: Findings
    predictions: pd.DataFrame | None


class Task(Protocol):
    """Data that has been read, and the way to train on it."""

    name: str
    settings: Settings
    notes: list[str]

    def fingerprint(self) -> str: ...

    def train(self, context: Context) -> Callable[[], Product]:
        """Trains, on every worker. What it returns scores the model, on the chief alone."""


@dataclasses.dataclass(frozen=True)
class Job:
    """Where a run goes.

    Attributes:
        progress: Gives the callbacks that show a stage's progress.
        started: When the run began, by `time.perf_counter`.
    """

    run_dir: Path
    export_dir: Path
    identity: folder.Identity
    strategy: tf.distribute.Strategy
    progress: Callable[[str], list]
    started: float

    @property
    def checkpoints(self) -> Path:
        return self.run_dir / "checkpoints"

    def run(self, task: Task) -> tuple[Findings, Path] | None:
        """Trains or resumes, and returns the findings and the export. Other workers get None."""
        if not is_chief(self.strategy):
            task.train(Context(checkpoint_dir=self.checkpoints, strategy=self.strategy))
            return None
        with folder.claimed(self.run_dir, self.identity):
            product = task.train(Context(self._callbacks, self.checkpoints, self.strategy))()
            product.save(self.run_dir)
            findings = dataclasses.replace(product.findings, flags=self.identity.flagfile)
            write_table(findings.history, self.run_dir / "history.csv")
            if product.predictions is not None:
                write_table(product.predictions, self.run_dir / "test_predictions.csv")
            write_report(findings, self.run_dir)
            self._log_hparams(task.settings, findings)
            export = export_saved_model(product.model, self.export_dir)
            total = {"total_seconds": time.perf_counter() - self.started}
            folder.write_json(self.run_dir / folder.METRICS_FILE, {**findings.metrics, **total})
        return findings, export

    def _callbacks(self, stage: str) -> list[keras.callbacks.Callback]:
        # The pretrainer gives each layer a folder itself.
        logs = self.run_dir / "logs" / ("" if stage == "pretrain" else stage)
        return [keras.callbacks.TensorBoard(logs, write_graph=False), *self.progress(stage)]

    def _log_hparams(self, settings: Settings, findings: Findings) -> None:
        values = self.identity.flags | {
            name: ",".join(map(str, value)) if isinstance(value, tuple) else value
            for name, value in dataclasses.asdict(settings).items()
            if value is not None
        }
        # The HParams tab finds no metrics in the log folder itself, only in one below it.
        writer = tf.summary.create_file_writer(str(self.run_dir / "logs" / "results"))
        with writer.as_default(step=0):
            hparams.hparams(values, trial_id=str(self.run_dir))
            for name, value in findings.metrics.items():
                if name.startswith(("test_", "validation_")) or name.endswith("_at_10"):
                    tf.summary.scalar(name, value)
        writer.close()
