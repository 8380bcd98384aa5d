"""Runs that train a network on arrays, images or a table."""

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from keras_dbn import data, figures, pipeline
from keras_dbn.columns import is_labelled
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.errors import InputError
from keras_dbn.pipeline import Context, FittedModel, scoring
from keras_dbn.pipeline.doubts import doubts
from keras_dbn.pipeline.drawn_check import drawn_charts
from keras_dbn.pipeline.importance import importances
from keras_dbn.pipeline.problem import choose_task
from keras_dbn.pipeline.splitting import choose_split
from keras_dbn.pipeline.unanswered import unanswered_classes
from keras_dbn.pipeline.visible import encode, input_chunks, take, unknown_values
from keras_dbn.runs import held_out, shared_rows, tables
from keras_dbn.runs.cross_validation import CrossValidation, Validated
from keras_dbn.runs.fingerprints import fingerprint
from keras_dbn.runs.later_data import read_for, read_like
from keras_dbn.runs.loading import load_run
from keras_dbn.runs.record import Choices, Record
from keras_dbn.runs.results import Results, history_frame
from keras_dbn.tasks import Sample, Supervised
from keras_dbn_settings import Settings


class NetworkRun:
    """Reads the data, holds out the test rows and prepares the problem, before any training."""

    def __init__(
        self,
        settings: Settings,
        options: data.ReadOptions,
        dataset: str,
        test_dataset: str | None,
        target: list[str] | None,
        pretrained: str | None,
        record: Record | None = None,
    ) -> None:
        choices = record.choices if record else None
        asked, settings = settings, choices.settings if choices else settings
        earlier = unseen = rows = None
        self._seen_earlier = np.zeros(0, np.uint64)
        if pretrained is None:
            examples = data.load(dataset, target=target, options=options)
        else:
            earlier = _load_stack(pretrained)
            kinds = getattr(earlier.encoder, "columns", None)
            examples = read_for(earlier.encoder, dataset, options, target, kinds)
            earlier_rows = (Path(pretrained).expanduser(), examples.x, earlier.encoder)
            unseen = held_out.rows_unseen_by(*earlier_rows)
            self._seen_earlier = shared_rows.seen_by(*earlier_rows, unseen)
        self.task, notes = choose_task(examples.y, settings)
        settings = dataclasses.replace(settings, task=self.task.name)
        settings, on_splitting = choose_split(self.task, examples.x, examples.y, settings)
        self.name, self.notes = examples.name, [*examples.notes, *notes, *on_splitting]

        self._data, self._test, self._test_rows = examples, examples.test, None
        if test_dataset is None and self._test is None and settings.test_fraction != 0:
            rows, self._test_rows, note = held_out.hold_out(self.task, examples, settings, unseen)
            self._test = held_out.subset(examples, self._test_rows)
            self.notes.append(note)
        elif test_dataset is None and self._test is not None:
            self.notes.append(f"Test: The source's own split of {self._test.x.shape[0]:,} rows.")
        encoder = choices.encoder if choices else None
        self._problem = pipeline.prepare(
            examples.x,
            examples.y,
            settings,
            rows=rows,
            columns=examples.columns,
            target_names=examples.target_names,
            pretrained=earlier,
            encoder=encoder,
            began_in_format_1=record is not None and record.is_of_earlier_format,
        )
        self.settings = self._problem.settings
        self.notes += self._problem.notes
        self._folds = None
        if asked.folds:
            self._folds = CrossValidation(self.task, examples, rows, asked, earlier)
            self.notes.append(self._folds.note)
        self.notes = choices.notes if choices else self.notes
        if test_dataset is not None:
            self._test = self._read_test(test_dataset, options)
        if self._test is not None:
            self._check_test(self._test)

    def fingerprint(self) -> str:
        test = (self._test.x, self._test.y) if self._test and self._test_rows is None else ()
        earlier = self._problem.pretrained
        weights = earlier.dbn.get_weights() if earlier else ()
        return fingerprint(self._data.x, self._data.y, *test, *weights)

    def choices(self) -> Choices:
        return Choices(self.settings, self._problem.encoder, self.notes)

    def train(self, context: Context) -> None:
        self._outcome = pipeline.fit(self._problem, context)
        self.model = self._outcome.fitted
        self.model.target_names = self._data.target_names
        self._validated = Validated({}, [])
        if self._folds:
            labels = scoring.training_y(self._problem, self._data.y)
            self._validated = self._folds.carry_out(context, labels)

    def save(self, run_dir: Path) -> None:
        shared_rows.record(run_dir, self._seen)
        held_out.record(run_dir, self._data.x, self.model.encoder, self._test_rows)
        self.model.save(run_dir)

    def results(self) -> Results:
        problem, outcome, test = self._problem, self._outcome, self._test
        sample = scoring.answered(problem, self.model, self._data.y, test) if test else None
        metrics = scoring.model_figures(problem, outcome, self._data.y, sample)
        metrics |= self._validated.metrics
        history = history_frame(outcome.histories)
        importance, on_columns = (
            importances(self.model, test, self.settings.seed) if test else (None, [])
        )
        results = Results(
            self.name,
            self.task,
            metrics | outcome.seconds,
            history,
            notes=[*self.notes, *outcome.notes, *on_columns],
            warnings=[*unanswered_classes(problem, self.model), *self._validated.warnings],
            uses_stack=outcome.finetuned is None or outcome.finetuned.uses_stack,
            # Balancing gives up accuracy on purpose.
            main_measure=None if problem.class_weights is None else "balanced_accuracy",
            importance=importance,
            target_names=self._data.target_names,
            charts=self._charts(history, sample, importance),
        )
        if test is None or sample is None:
            warnings = doubts(problem, outcome)
            return dataclasses.replace(results, warnings=[*warnings, *results.warnings])
        # The split has kept copies on one side, so only another run can have seen its test rows.
        seen = self._seen if self._test_rows is None else self._seen_earlier
        unshared, warnings = shared_rows.figures(self.model, test.x, sample, seen)
        metrics |= scoring.baseline_figures(problem, outcome, test.x, sample)
        trees, on_trees = scoring.tree_figures(problem, self.model, test.x, sample)
        return dataclasses.replace(
            results,
            metrics=metrics | trees | unshared | outcome.seconds,
            notes=[*results.notes, *on_trees],
            warnings=[*warnings, *results.warnings],
            per_class=self.task.per_class(self.model, sample),
            predictions=self._predictions(sample),
        )

    @functools.cached_property
    def _seen(self) -> np.ndarray:
        """The hashes of the rows that this run, or the one that it builds on, has learned from."""
        rows = np.union1d(self._problem.train, self._problem.validation)
        hashes = shared_rows.hashes_of(self._data.x, self._problem.encoder, rows)
        return np.concatenate([hashes, self._seen_earlier])

    def _read_test(self, source: str, options: data.ReadOptions) -> data.Examples:
        columns = self._data.columns or {}
        targets = {name: columns[name] for name in self._data.target_names}
        examples = read_like(source, self._problem.encoder, options, targets)
        return examples.test or examples

    def _check_test(self, test: data.Examples) -> None:
        """Refuses test data that cannot be scored now, and not after the training."""
        encoder, targets = self._problem.encoder, self._problem.targets
        for _ in input_chunks(test.x, encoder):
            pass
        self.notes += [f"Test: {note}" for note in unknown_values(test.x, encoder)]
        if isinstance(self.task, Supervised):
            if test.y is None or not is_labelled(test.y).any():
                raise InputError("The test rows have no labels. Give `test_dataset` some that do.")
            self.task.check_test_labels(targets, test.y)

    def _charts(
        self, history: pd.DataFrame, test: Sample | None, importance: pd.DataFrame | None
    ) -> Iterator[figures.Chart]:
        task, fitted, x = self.task, self.model, (self._test or self._data).x
        if importance is not None and isinstance(task, Supervised):
            yield figures.importance_chart(importance, task.error_title(fitted.targets))
        if test is not None:
            yield from task.charts(fitted, test)
        yield from drawn_charts(self._problem, fitted, self._test and self._test.x)
        is_rbm = history["stage"].astype(str).str.startswith(("layer_", "dbm"))
        if is_rbm.any():
            yield figures.rbm_curves(history[is_rbm])
        if not is_rbm.all():
            yield figures.finetuning_curves(history[~is_rbm], fitted.model.loss, task.loss_is_per)
        if (bottom := fitted.dbn.rbms[0]).coupling.is_shared:
            yield figures.convolution_chart(bottom.kernel.numpy())
        if fitted.encoder.image_shape:
            rows = np.unique(np.linspace(0, x.shape[0] - 1, 32).astype(int))
            inputs = fitted.encoder.inputs(take(x, rows))
            yield from task.image_charts(fitted, encode(fitted.encoder, inputs))

    def _predictions(self, test: Sample) -> pd.DataFrame:
        rows = np.arange(len(test.visible)) if self._test_rows is None else self._test_rows
        parts, schema = [pd.DataFrame({"row": rows})], self.model.schema()
        if self._test and isinstance(self._test.x, Windows):
            parts.append(self._test.x.places[["file", "start"]])
        if test.y is not None:
            parts.append(tables.by_target("truth", test.y, schema))
        outputs = {
            name: test.outputs[name] for name in self.task.test_outputs if name in test.outputs
        }
        return pd.concat([*parts, tables.answer_columns(outputs, schema)], axis=1)


def _load_stack(run_dir: str) -> FittedModel:
    if not isinstance(earlier := load_run(run_dir), FittedModel):
        raise InputError(
            f"`pretrained` needs a run with a stack, but {run_dir} has none: it is a "
            "recommender or a forecaster."
        )
    return earlier
