"""Filling gaps and drawing rows, through the signatures of a fitted model or of its export."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from keras_dbn.columns.names import column_notes, names_like
from keras_dbn.columns.styles import with_fills
from keras_dbn.encoding import Encoder, encoder_from_config
from keras_dbn.encoding.arrays import KEY
from keras_dbn.encoding.categories import POOL_NAME
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import require_count
from keras_dbn.pipeline.given_cells import blank_inputs, given_inputs
from keras_dbn.pipeline.visible import input_chunks
from keras_dbn.tasks.drawing import steps_and_seed

Arrays = dict[str, np.ndarray]
_BATCH = 4096
_MACHINE_STEPS = 50  # Its chains start among the data, and the stack's as noise.
_STACK_STEPS = 1000


@dataclasses.dataclass
class Completer:
    """Turns raw rows into a model's inputs, and its answers into the rows' own form.

    Attributes:
        run: Runs a signature on one batch.
        schema: The export's, or at least what it says of drawing.
        steps: Gibbs sweeps for each draw, if not the default.
    """

    run: Callable[[str, dict[str, Any]], Arrays]
    encoder: Encoder
    schema: dict[str, Any]
    steps: int | None = None

    def fills(self, values: Any, seed: int | None = None) -> Any:
        """Returns rows that have been read, with their gaps filled: with a seed, by a draw."""
        chunks = []
        for number, inputs in enumerate(input_chunks(values, self.encoder)):
            if seed is not None:
                inputs = self._drawn(inputs, seed, number, self.encoder.input_specs)
            # This also fills a gap for which an unnamed category was drawn.
            chunks.append(self.run("impute", inputs))
        return self._as_rows(chunks, [self.encoder])

    def filled(self, x: Any, values: Any, fills: Any) -> Any:
        """Returns raw rows, which were read as `values`, with the `fills` in their own style."""
        if isinstance(self.encoder, TableEncoder):
            cells = x if isinstance(x, pd.DataFrame) else pd.DataFrame(x).infer_objects()
            cells, names = cells.copy(), self._names(x)
            for name, column in self.encoder.columns.items():
                at = names.index(name)
                cells.isetitem(at, with_fills(cells.iloc[:, at], values[name], fills[name], column))
            return cells if isinstance(x, pd.DataFrame) else cells.to_numpy(_array_type(x))
        if scipy.sparse.issparse(x):
            stored = x.tocoo(copy=True)
            stored.data = np.where(np.isnan(stored.data), fills[stored.coords], stored.data)
            return stored.astype(x.dtype).asformat(x.format)
        if isinstance(x, pd.DataFrame):
            return x.mask(x.isna(), fills).astype(x.dtypes)
        # The export's float32 would change the values that were there.
        array = np.array(x)
        are_gaps = pd.isna(array)
        array[are_gaps] = fills[are_gaps]
        return array

    def unfillable(self, x: Any) -> list[str]:
        """Returns sentences on the columns whose gaps stay, if there are any."""
        unnamed = []
        if isinstance(self.encoder, TableEncoder):
            cells, used = pd.DataFrame(x).set_axis(self._names(x), axis=1), self.encoder.columns
            texts = cells.select_dtypes(["object", "str", "category"]).astype("str")
            has_gaps = cells.isna().any() | cells.columns.isin(texts.columns[texts.eq("").any()])
            names: list = [name for name in cells.columns[has_gaps] if name not in used]
            for name, categories in self.encoder.categories.items():
                if set(categories.names) == {POOL_NAME} and has_gaps[name]:
                    unnamed.append(name)
        else:
            names = getattr(getattr(self.encoder, "numbers", None), "empty", [])
        sentence = (
            "The gaps in these columns stay, because training saw no values in them, or left them "
            "out: {}."
        )
        too_rare = "The gaps in these columns stay, because each category is too rare to store: {}."
        return column_notes({sentence: names, too_rare: unnamed})

    def new_rows(self, count: int, given: Mapping[Any, Any], seed: int) -> Any:
        """Draws a data frame with any label columns, or an array."""
        count, chunks = require_count("n", count), []
        row = given_inputs(given, self._encoders, self.schema.get("drawn", {}).get("bounds", {}))
        if not given and not isinstance(self.encoder, TableEncoder):
            return self.samples(count, seed)
        for number, size in batches(count):
            inputs = {key: cell.repeat(size, axis=0) for key, cell in row.items()}
            chunks.append(self._drawn(inputs, seed, number, inputs))
        rows = self._as_rows(chunks, self._encoders)
        if not isinstance(rows, pd.DataFrame):
            return rows
        for encoder in self._encoders:
            for name, categories in getattr(encoder, "categories", {}).items():
                if set(categories.names) <= {"True", "False"}:  # The word "False" would be true.
                    rows[name] = rows[name] == "True"
        return rows[self.schema["drawn"]["header"]] if "drawn" in self.schema else rows

    def samples(self, count: int, seed: int, output: str = "samples") -> np.ndarray:
        """Returns an output of the signature `sample`."""
        drawn = (
            self.run("sample", {"count": size} | self.controls(["steps", "seed"], seed, number))
            for number, size in batches(count)
        )
        return np.concatenate([batch[output] for batch in drawn])

    @functools.cached_property
    def _encoders(self) -> list[Encoder]:
        labels = self.schema.get("drawn", {}).get("labels")
        return [self.encoder, encoder_from_config(labels)] if labels else [self.encoder]

    def _drawn(self, inputs: Arrays, seed: int, batch: int, wanted: Iterable[str]) -> Arrays:
        size = len(next(iter(inputs.values())))
        inputs = blank_inputs(self._encoders[1:], size) | inputs
        drawn = self.run(
            "sample_given", inputs | self.controls(steps_and_seed(inputs), seed, batch)
        )
        return {key: drawn[key] for key in wanted}

    def controls(self, keys: list[str], seed: int, batch: int) -> dict[str, int]:
        """Returns a batch's number of sweeps and its seed, under these keys."""
        steps = self.steps or (_MACHINE_STEPS if "drawn" in self.schema else _STACK_STEPS)
        return dict(zip(keys, [steps, (seed + batch * 2**33) % 2**63], strict=True))

    def _as_rows(self, chunks: list[Arrays], encoders: list[Any]) -> Any:
        outputs = {key: np.concatenate([chunk[key] for chunk in chunks]) for key in chunks[0]}
        if not isinstance(self.encoder, TableEncoder):
            return outputs[KEY]
        return pd.concat([encoder.as_table(outputs) for encoder in encoders], axis=1)

    def _names(self, x: Any) -> list[str]:
        """Returns the model's names for a table's columns."""
        assert isinstance(self.encoder, TableEncoder)
        if not isinstance(x, pd.DataFrame):
            return self.encoder.header
        return names_like([str(name) for name in x.columns], self.encoder.header)


def batches(count: int) -> Iterable[tuple[int, int]]:
    """Yields the number and the size of each."""
    return enumerate(min(_BATCH, count - start) for start in range(0, count, _BATCH))


def _array_type(x: Any) -> Any:
    return x.dtype if getattr(x, "dtype", np.dtype(object)).kind in "biuf" else object
