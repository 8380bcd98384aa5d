"""Runs that train a network on arrays, images or a table."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from keras_dbn import data, pipeline
from keras_dbn.encoding import is_labelled
from keras_dbn.errors import InputError
from keras_dbn.pipeline import Context, FittedModel, Outcome, limits, scoring
from keras_dbn.pipeline.problem import SUPERVISED, choose_task
from keras_dbn.pipeline.visible import input_chunks
from keras_dbn.runs import held_out, network_findings, tables
from keras_dbn.runs.findings import Findings
from keras_dbn.runs.fingerprints import fingerprint
from keras_dbn.runs.job import Product
from keras_dbn.runs.loading import load_run
from keras_dbn.runs.reading import read_for, read_like
from keras_dbn.runs.record import Choices
from keras_dbn_settings import Settings


class NetworkTask:
    """Reads the data, holds out the test rows and prepares the problem, before any training."""

    def __init__(
        self,
        settings: Settings,
        options: data.ReadOptions,
        dataset: str,
        test_dataset: str | None,
        target: list[str] | None,
        pretrained: str | None,
        choices: Choices | None = None,
    ) -> None:
        earlier = unseen = rows = None
        if pretrained is None:
            examples = data.load(dataset, target=target, options=options)
        else:
            earlier = _load_stack(pretrained)
            kinds = earlier.encoder.column_kinds
            examples = read_for(earlier.encoder, dataset, options, target, kinds)
            unseen = held_out.rows_unseen_by(Path(pretrained), examples.x, earlier.encoder)
        task, notes = choose_task(examples.y, settings)
        settings = dataclasses.replace(settings, task=task)
        limits.check_classes(examples.y, settings)
        self.name, self.notes = examples.name, [*examples.notes, *notes]

        self._data, self._test, self._test_rows = examples, examples.test, None
        if test_dataset is None and self._test is None and settings.test_fraction != 0:
            rows, self._test_rows, note = held_out.hold_out(examples, settings, unseen)
            self._test = held_out.subset(examples, self._test_rows)
            self.notes.append(note)
        elif test_dataset is None and self._test is not None:
            self.notes.append(f"Test: The source's own split of {self._test.x.shape[0]:,} rows.")
        encoder = choices.encoder if choices else None
        self._problem = pipeline.prepare(
            examples.x, examples.y, settings, rows=rows, pretrained=earlier, encoder=encoder
        )
        self.settings = self._problem.settings
        self.notes = choices.notes if choices else self.notes + self._problem.notes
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

    def train(self, context: Context) -> Callable[[], Product]:
        outcome = pipeline.fit(self._problem, self._data.x, context)
        outcome.fitted.target_names = self._data.target_names
        return functools.partial(self._product, outcome)

    def _read_test(self, source: str, options: data.ReadOptions) -> data.Examples:
        kind = "text" if self._data.y is not None and self._data.y.dtype == object else "number"
        kinds = dict.fromkeys(self._data.target_names, kind)
        examples = read_like(source, self._problem.encoder, options, kinds)
        return examples.test or examples

    def _check_test(self, test: data.Examples) -> None:
        """Refuses test data that cannot be scored now, and not after the training."""
        for _ in input_chunks(test.x, self._problem.encoder):
            pass
        if self.settings.task in SUPERVISED:
            if test.y is None or not is_labelled(test.y).any():
                raise InputError("The test rows have no labels. Give --test_dataset some that do.")
            self._problem.targets.encode(test.y)

    def _product(self, outcome: Outcome) -> Product:
        fitted, test = outcome.fitted, self._test
        scores = scoring.score(self._problem, outcome, self._data, test)
        shown, predictions = network_findings.images(fitted, (test or self._data).x), None
        if test is not None:
            shown |= network_findings.on_test_rows(fitted, test, scores)
            predictions = self._predictions(fitted, test, scores.outputs)
        findings = Findings(
            self.name,
            fitted.task,
            scores.metrics | outcome.seconds,
            network_findings.history_frame(outcome.histories),
            [*self.notes, *outcome.notes],
            loss=fitted.model and fitted.model.loss,
            **shown,
        )
        return Product(fitted, functools.partial(self._save, fitted), findings, predictions)

    def _save(self, fitted: FittedModel, run_dir: Path) -> None:
        held_out.record(run_dir, self._data.x, fitted.encoder, self._test_rows)
        fitted.save(run_dir)

    def _predictions(self, fitted: FittedModel, test: data.Examples, outputs: dict) -> pd.DataFrame:
        rows = np.arange(test.x.shape[0]) if self._test_rows is None else self._test_rows
        parts, schema = [pd.DataFrame({"row": rows})], fitted.schema()
        if test.y is not None:
            parts.append(tables.by_target("truth", test.y, schema))
        if fitted.task != "autoencode":  # Only an autoencoder's features are its answer.
            outputs = {name: values for name, values in outputs.items() if name != "features"}
        return pd.concat([*parts, tables.answer_columns(outputs, schema)], axis=1)


def _load_stack(run_dir: str) -> FittedModel:
    if not isinstance(earlier := load_run(run_dir), FittedModel):
        raise InputError(f"--pretrained needs a run with a stack, but {run_dir} is a recommender.")
    return earlier
