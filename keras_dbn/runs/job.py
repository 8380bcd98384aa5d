"""A training run from its flags to its folder and its export."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import keras
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from keras_dbn.export import export_saved_model
from keras_dbn.pipeline import Context
from keras_dbn.runs import folder
from keras_dbn.runs.default_export import export_by_name
from keras_dbn.runs.record import Choices, Identity, Record, write_json
from keras_dbn.runs.report import write_report
from keras_dbn.runs.results import Results
from keras_dbn.runs.tables import write_table
from keras_dbn.tasks import Task
from keras_dbn.training.another_run import AnotherRun
from keras_dbn.training.workers import is_chief, sum_over_replicas
from keras_dbn_settings import Settings


class Run(Protocol):
    """Data that has been read, and the way to train on it. `model` is there after `train`."""

    name: str
    settings: Settings
    notes: list[str]
    model: Any

    @property
    def task(self) -> Task: ...

    def fingerprint(self) -> str: ...

    def choices(self) -> Choices: ...

    def train(self, context: Context) -> None:
        """Trains, on every worker. The methods below are called on the chief alone."""

    def save(self, run_dir: Path) -> None: ...

    def results(self) -> Results: ...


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

    def carry_out(self, run: Run) -> tuple[Results, Path] | None:
        """Trains or resumes, and returns the results and the export. Other workers get None."""
        if not is_chief(self.strategy):
            self._train(run, Context(checkpoint_dir=self.checkpoints, strategy=self.strategy))
            return None
        with folder.claimed(self.run_dir, self.identity):
            record = Record(self.identity, run.choices())
            earlier = Record.read(self.run_dir) or record
            folder.begin(self.run_dir, record)
            context = Context(self._callbacks, self.checkpoints, self.strategy)
            self._train(run, context, earlier)
            run.save(self.run_dir)
            results = run.results()
            self._write(results, run.settings)
            self._log_hparams(run.settings, results)
            if self.export_dir:
                export = export_saved_model(run.model, self.export_dir)
            else:
                export, notes = export_by_name(run.model, run.name)
                results = dataclasses.replace(results, notes=[*results.notes, *notes])
            total = {"total_seconds": time.perf_counter() - self.started}
            write_json(self.run_dir / folder.METRICS_FILE, {**results.metrics, **total})
        return results, export

    def _train(self, run: Run, context: Context, earlier: Record | None = None) -> None:
        """Starts again if the checkpoints refuse, since the same flags no longer lead to them.

        The chief gives the `earlier` record, which is kept with them.
        """
        try:
            return run.train(context)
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
        return run.train(context)

    def _write(self, results: Results, settings: Settings) -> None:
        write_table(results.history, self.run_dir / "history.csv")
        if results.predictions is not None:
            write_table(results.predictions, self.run_dir / "test_predictions.csv")
        if results.importance is not None:
            write_table(results.importance, self.run_dir / "importance.csv")
        shown = dataclasses.replace(
            results,
            notes=[*map(self.reworded, results.notes)],
            warnings=[*map(self.reworded, results.warnings)],
            flags=self.identity.flagfile,
            figure_format=settings.figure_format,
        )
        write_report(shown, self.run_dir)

    def _callbacks(self, stage: str) -> list[keras.callbacks.Callback]:
        if "/" in stage:  # A fold's curves would bury the model's own.
            return self.progress(stage)
        # The pretrainer gives each layer a folder itself.
        logs = self.run_dir / "logs" / ("" if stage == "pretrain" else stage)
        return [keras.callbacks.TensorBoard(logs, write_graph=False), *self.progress(stage)]

    def _log_hparams(self, settings: Settings, results: Results) -> None:
        values = self.identity.flags | {
            name: ",".join(map(str, value)) if isinstance(value, tuple) else value
            for name, value in dataclasses.asdict(settings).items()
            if value is not None
        }
        # The HParams tab finds no metrics in the log folder itself, only in one below it.
        writer = tf.summary.create_file_writer(str(self.run_dir / "logs" / "results"))
        with writer.as_default(step=0):
            hparams.hparams(values, trial_id=str(self.run_dir))
            for name, value in results.metrics.items():
                is_shown = name.startswith(("test_", "validation_", "cv_")) or name.endswith(
                    "_at_10"
                )
                if is_shown and not isinstance(value, list):
                    tf.summary.scalar(name, value)
        writer.close()
