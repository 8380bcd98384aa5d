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
from keras_dbn.runs.default_export import export_by_name
from keras_dbn.runs.findings import Findings
from keras_dbn.runs.record import Choices, Identity, Record, write_json
from keras_dbn.runs.report import write_report
from keras_dbn.runs.tables import write_table
from keras_dbn.training.another_run import AnotherRun
from keras_dbn.training.workers import is_chief, sum_over_replicas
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

    def choices(self) -> Choices: ...

    def train(self, context: Context) -> Callable[[], Product]:
        """Trains, on every worker. What it returns scores the model, on the chief alone."""


@dataclasses.dataclass(frozen=True)
class Job:
    """Where a run goes.

    Attributes:
        export_dir: None for the default, which follows from the data's name.
        progress: Gives the callbacks that show a stage's progress.
        say: Shows the user a line.
        reworded: Puts a sentence in the user's terms, for the report.
        started: When the run began, by `time.perf_counter`.
    """

    run_dir: Path
    export_dir: Path | None
    identity: Identity
    strategy: tf.distribute.Strategy
    progress: Callable[[str], list]
    say: Callable[[str], None]
    reworded: Callable[[str], str]
    started: float

    @property
    def checkpoints(self) -> Path:
        return self.run_dir / folder.CHECKPOINTS

    def run(self, task: Task) -> tuple[Findings, Path] | None:
        """Trains or resumes, and returns the findings and the export. Other workers get None."""
        if not is_chief(self.strategy):
            self._train(task, Context(checkpoint_dir=self.checkpoints, strategy=self.strategy))
            return None
        with folder.claimed(self.run_dir, self.identity):
            record = Record(self.identity, task.choices())
            earlier = Record.read(self.run_dir) or record
            folder.begin(self.run_dir, record)
            context = Context(self._callbacks, self.checkpoints, self.strategy)
            product = self._train(task, context, earlier)()
            product.save(self.run_dir)
            findings = dataclasses.replace(product.findings, flags=self.identity.flagfile)
            write_table(findings.history, self.run_dir / "history.csv")
            if product.predictions is not None:
                write_table(product.predictions, self.run_dir / "test_predictions.csv")
            notes, warnings = (
                [*map(self.reworded, each)] for each in (findings.notes, findings.warnings)
            )
            write_report(
                dataclasses.replace(findings, notes=notes, warnings=warnings), self.run_dir
            )
            self._log_hparams(task.settings, findings)
            if self.export_dir:
                export = export_saved_model(product.model, self.export_dir)
            else:
                export, notes = export_by_name(product.model, task.name)
                findings = dataclasses.replace(findings, notes=[*findings.notes, *notes])
            total = {"total_seconds": time.perf_counter() - self.started}
            write_json(self.run_dir / folder.METRICS_FILE, {**findings.metrics, **total})
        return findings, export

    def _train(
        self, task: Task, context: Context, earlier: Record | None = None
    ) -> Callable[[], Product]:
        """Starts again if the checkpoints refuse, since the same flags no longer lead to them.

        The chief gives the `earlier` record, which is kept with them.
        """
        try:
            return task.train(context)
        except AnotherRun as refusal:
            # This waits until all have read the checkpoints. A worker that was not refused is
            # adding up epochs at this point, which are never negative.
            if sum_over_replicas(self.strategy, -1) != -self.strategy.num_replicas_in_sync:
                raise
            if earlier is not None:
                aside = folder.set_aside(self.run_dir, earlier)
                self.say(
                    f"The run cannot go on from its checkpoints: {refusal.difference}.\n"
                    f"They are kept in {aside}, and it starts again."
                )
        return task.train(context)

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
