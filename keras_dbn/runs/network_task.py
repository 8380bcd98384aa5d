"""Runs that train a network on arrays, images or a table."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn import data, pictures, pipeline
from keras_dbn.encoding import Encoder, is_labelled
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError
from keras_dbn.pipeline import Context, FittedModel, Outcome, scoring
from keras_dbn.pipeline.problem import SUPERVISED, choose_task, splitter
from keras_dbn.pipeline.visible import encode, input_chunks, take
from keras_dbn.runs import folder, tables
from keras_dbn.runs.findings import Findings
from keras_dbn.runs.job import Product
from keras_dbn.runs.loading import load_run
from keras_dbn_settings import Settings

_MAPPED_ROWS = 10_000


def read_like(
    source: str, encoder: Encoder, options: data.ReadOptions, targets: dict[str, str] | None = None
) -> data.Examples:
    """Reads more data in the way that the encoder's was read. `targets` gives their kinds."""
    like = None
    if isinstance(encoder, TableEncoder):
        like = {name: encoder.column_kinds.get(name, "text") for name in encoder.header}
        like |= targets or {}
    elif shape := encoder.image_shape:
        modes = {channels: mode for mode, channels in data.options.CHANNELS.items()}
        options = dataclasses.replace(options, image_size=shape[:2], color_mode=modes[shape[2]])
    examples = data.load(source, target=list(targets or ()), options=options, like=like)
    wanted = next(iter(encoder.input_specs.values())).shape[1:]
    found = examples.x.shape[1:]
    if like is None and wanted != found and [*wanted, 1] in ([*found], [*found, 1, 1]):
        # Grey images come with or without a channel axis.
        examples = dataclasses.replace(examples, x=examples.x.reshape(-1, *wanted), test=None)
    return examples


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
    ) -> None:
        earlier = None if pretrained is None else load_run(pretrained)
        if not isinstance(earlier, FittedModel | None):
            raise InputError(f"--pretrained needs a run with a stack, but {pretrained} recommends.")
        like = earlier.encoder.column_kinds if earlier else None
        self._data = examples = data.load(dataset, target=target, options=options, like=like)
        self.name, self._test, rows = examples.name, examples.test, None
        task, notes = choose_task(examples.y, settings)
        settings = dataclasses.replace(settings, task=task)
        self.notes = [*examples.notes, *notes]

        self._test_rows = None
        if test_dataset is None and self._test is None and settings.test_fraction != 0:
            fraction = settings.test_fraction or 0.2
            rows, self._test_rows, note = splitter(examples.x, examples.y, settings)(fraction)
            self.notes.append(f"Test: {note}")
            self._test = _subset(examples, self._test_rows)
        self._problem = pipeline.prepare(
            examples.x, examples.y, settings, rows=rows, pretrained=earlier
        )
        self.settings = self._problem.settings
        self.notes += self._problem.notes
        if test_dataset is not None:
            self._test = self._read_test(test_dataset, options)
        if self._test is not None:
            self._check_test(self._test)

    def fingerprint(self) -> str:
        test = (self._test.x, self._test.y) if self._test and self._test_rows is None else ()
        earlier = self._problem.pretrained
        weights = earlier.dbn.get_weights() if earlier else ()
        return folder.fingerprint(self._data.x, self._data.y, *test, *weights)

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
                raise InputError("The test data has no labels. Add them, or drop --test_dataset.")
            self._problem.targets.encode(test.y)

    def _product(self, outcome: Outcome) -> Product:
        problem, fitted, test = self._problem, outcome.fitted, self._test
        metrics = scoring.score_training(problem, outcome, self._data.x, self._data.y)
        shown, predictions = _pictures(fitted, (test or self._data).x), None
        if test is not None:
            scores = scoring.score_test(problem, outcome, self._data.y, test.x, test.y)
            metrics |= scores.metrics
            shown |= self._test_findings(fitted, test, scores)
            predictions = self._predictions(fitted, test, scores.outputs)
        findings = Findings(
            self.name,
            fitted.task,
            metrics | outcome.seconds,
            history_frame(outcome.histories),
            [*self.notes, *outcome.notes],
            **shown,
        )
        return Product(fitted, fitted.save, findings, predictions)

    def _test_findings(
        self, fitted: FittedModel, test: data.Examples, scores: scoring.Scores
    ) -> dict[str, Any]:
        rows = np.arange(test.x.shape[0])
        if fitted.task in SUPERVISED:
            rows = rows[is_labelled(test.y)]
        found: dict[str, Any] = {"per_class": scores.per_class}
        if len(rows) <= _MAPPED_ROWS * 5:
            found["features"] = fitted.outputs(test.x, rows, keep=["features"])["features"]
        if test.y is not None and is_labelled(test.y[rows]).all():
            found |= {"truth": test.y[rows], "target_names": test.target_names or None}
        if fitted.task == "classify":
            guesses = scores.outputs["probabilities"][rows].argmax(axis=1)
            found["predicted"] = fitted.targets.decode(guesses)
        elif fitted.task == "regress":
            found["predicted"] = scores.outputs["value"][rows]
        elif fitted.alarm is not None:
            found["anomaly_scores"] = scores.outputs["anomaly_score"]
            found["anomaly_threshold"] = fitted.alarm.threshold
            found["is_true_anomaly"] = scores.is_true_anomaly
        return found

    def _predictions(self, fitted: FittedModel, test: data.Examples, outputs: dict) -> pd.DataFrame:
        rows = np.arange(test.x.shape[0]) if self._test_rows is None else self._test_rows
        parts, schema = [pd.DataFrame({"row": rows})], fitted.schema()
        if test.y is not None:
            parts.append(tables.by_target("truth", test.y, schema))
        answers = tables.answer_columns(outputs, schema)
        if fitted.alarm is not None:  # Hundreds of features would dwarf the rest of the folder.
            answers = answers[["anomaly_score", "is_anomaly"]]
        return pd.concat([*parts, answers], axis=1)


def history_frame(histories: dict[str, dict[str, list[float]]]) -> pd.DataFrame:
    """Returns a row for each epoch of each stage."""
    rows = [
        {"stage": stage, "epoch": epoch, **dict(zip(history, values, strict=True))}
        for stage, history in histories.items()
        for epoch, values in enumerate(zip(*history.values(), strict=True), 1)
    ]
    frame = pd.DataFrame(rows, columns=None if rows else ["stage", "epoch"])
    return frame.drop(columns="learning_rate", errors="ignore")


def _subset(examples: data.Examples, rows: np.ndarray) -> data.Examples:
    x = examples.x
    if isinstance(x, np.memmap):
        chunks = (take(x, part) for part in np.array_split(rows, -(-len(rows) // 1024)))
        x = data.spooling.gather(
            chunks, (len(rows), *x.shape[1:]), x.dtype, data.ReadOptions(stream_above_mb=0)
        )
    else:
        x = x.iloc[rows] if isinstance(x, pd.DataFrame) else x[rows]
    y = None if examples.y is None else examples.y[rows]
    return data.Examples(examples.name, x, y, target_names=examples.target_names)


def _pictures(fitted: FittedModel, x: Any) -> dict[str, np.ndarray]:
    if (shape := fitted.encoder.image_shape) is None:
        return {}
    rows = np.unique(np.linspace(0, x.shape[0] - 1, 32).astype(int))
    inputs = encode(fitted.encoder, fitted.encoder.inputs(take(x, rows)))
    rebuilt = (fitted.model if fitted.task == "autoencode" else fitted.dbn.reconstruct)(inputs)
    batches = {"inputs": inputs, "reconstructions": rebuilt}
    if fitted.task == "unsupervised":
        batches["samples"] = fitted.dbn.sample(100, steps=2000, seed=0, means=True)
    images = pictures.unit_range(*map(np.asarray, batches.values()), shape=shape)
    filters = pictures.filter_images(fitted.dbn.rbms[0].kernel.numpy(), shape)  # type: ignore[arg-type]
    return {"filters": filters, **dict(zip(batches, images, strict=True))}
