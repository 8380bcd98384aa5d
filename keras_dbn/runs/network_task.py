"""Runs that train a network on arrays, images or a table."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from keras_dbn import data, pipeline
from keras_dbn.columns import is_labelled
from keras_dbn.columns.names import listed
from keras_dbn.encoding import Classes
from keras_dbn.errors import InputError
from keras_dbn.pipeline import Context, FittedModel, Outcome, limits, scoring
from keras_dbn.pipeline.doubts import doubts
from keras_dbn.pipeline.problem import choose_task
from keras_dbn.pipeline.splitting import choose_split
from keras_dbn.pipeline.visible import input_chunks, unknown_values
from keras_dbn.runs import held_out, network_findings, shared_rows, tables
from keras_dbn.runs.findings import Findings
from keras_dbn.runs.fingerprints import fingerprint
from keras_dbn.runs.job import Product
from keras_dbn.runs.later_data import read_for, read_like
from keras_dbn.runs.loading import load_run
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
        task, notes = choose_task(examples.y, settings)
        settings = dataclasses.replace(settings, task=task)
        limits.check_classes(examples.y, settings)
        settings, on_splitting = choose_split(examples.x, examples.y, settings)
        self.name, self.notes = examples.name, [*examples.notes, *notes, *on_splitting]

        self._data, self._test, self._test_rows = examples, examples.test, None
        if test_dataset is None and self._test is None and settings.test_fraction != 0:
            rows, self._test_rows, note = held_out.hold_out(examples, settings, unseen)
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
            pretrained=earlier,
            encoder=encoder,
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
        outcome = pipeline.fit(self._problem, context)
        outcome.fitted.target_names = self._data.target_names
        return functools.partial(self._product, outcome)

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
        if targets is None:
            return
        if test.y is None or not is_labelled(test.y).any():
            raise InputError("The test rows have no labels. Give `test_dataset` some that do.")
        encoded = targets.encode(test.y)
        if isinstance(targets, Classes) and (encoded < 0).all():
            ours, theirs = (each.values.tolist() for each in (targets, Classes.fit(test.y)))
            raise InputError(
                f"No test row has a label that training has. Training has {listed(ours)}, and the "
                f"test rows have {listed(theirs)}. Spell them alike"
                + ("." if self._test_rows is None else ", or give `split='random'`.")
            )

    def _shared(self, fitted: FittedModel, scores: scoring.Scores, seen: np.ndarray) -> tuple:
        """Returns the figures without the test rows that training saw, and a sentence on them."""
        test = self._test
        if test is None:
            return {}, []
        # The split has kept copies on one side, so only another run can have seen its test rows.
        seen = seen if self._test_rows is None else self._seen_earlier
        is_shared = np.isin(shared_rows.hashes_of(test.x, fitted.encoder), seen)
        if not is_shared.any():
            return {}, []
        others, figures = np.flatnonzero(~is_shared), {}
        if len(others):
            figures = scoring.on_some_test_rows(self._problem, fitted, test, scores, others)
        metrics = {f"unshared_test_{name}": value for name, value in figures.items()}
        said = shared_rows.described(is_shared, figures, self._problem.pretrained is not None)
        return {"shared_test_rows": int(is_shared.sum()), **metrics}, said

    def _product(self, outcome: Outcome) -> Product:
        fitted, test = outcome.fitted, self._test
        scores = scoring.score(self._problem, outcome, self._data, test)
        shown, predictions = network_findings.images(fitted, (test or self._data).x), None
        if test is not None:
            shown |= network_findings.on_test_rows(fitted, test, scores)
            predictions = self._predictions(fitted, test, scores.outputs)
        rows = np.union1d(self._problem.train, self._problem.validation)
        seen = shared_rows.hashes_of(self._data.x, fitted.encoder, rows)
        seen = np.concatenate([seen, self._seen_earlier])
        unshared, warnings = self._shared(fitted, scores, seen)
        findings = Findings(
            self.name,
            fitted.task,
            scores.metrics | unshared | outcome.seconds,
            network_findings.history_frame(outcome.histories),
            [*self.notes, *outcome.notes],
            warnings=warnings if test else doubts(self._problem, outcome),
            loss=fitted.model and fitted.model.loss,
            **shown,
        )
        return Product(fitted, functools.partial(self._save, fitted, seen), findings, predictions)

    def _save(self, fitted: FittedModel, seen: np.ndarray, run_dir: Path) -> None:
        shared_rows.record(run_dir, seen)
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
        raise InputError(f"`pretrained` needs a run with a stack, but {run_dir} is a recommender.")
    return earlier
