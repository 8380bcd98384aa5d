"""`keras-dbn impute`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn import data, pipeline
from keras_dbn.columns.names import column_notes
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.data.tables.parquet import PARQUET
from keras_dbn.data.tables.workbook import WORKBOOKS
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.pipeline.completer import Completer
from keras_dbn.pipeline.for_gaps import fit_for_gaps, with_rows
from keras_dbn.pipeline.gap_trial import GapTrial
from keras_dbn.pipeline.visible import unknown_values
from keras_dbn.runs import tables
from keras_dbn.runs.later_data import read_like
from keras_dbn_cli.exports import open_export, require_signature
from keras_dbn_cli.flags import impute_flags
from keras_dbn_cli.output_paths import checked_output
from keras_dbn_cli.predict import with_types
from keras_dbn_cli.progress import Progress
from keras_dbn_cli.wording import with_flags
from keras_dbn_settings import Settings

_DELIMITERS = (",", ";", "\t", "|", " ")
_GAP_WORDS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"]
_TRUTH_VALUES = {"TRUE": True, "FALSE": False}  # A workbook's, which are read as these words.


def run(
    model: str | None,
    source: str,
    output: Path,
    reading: dict[str, Any],
    draws: int | None,
    settings: Settings,
) -> None:
    """Writes the input with its gaps filled, and prints the error on cells that it hid."""
    paths = [
        checked_output(each, {"--input": source, "--model": model})
        for each in _named(output, draws)
    ]
    options = data.ReadOptions(
        **reading,
        keep_empty_rows=True,
        categorical_columns=settings.categorical_columns,
        numeric_columns=settings.numeric_columns,
    )
    if model:
        export, encoder = open_export(model)
        require_signature(
            export, "sample_given" if draws else "impute", "fill gaps" + " by draws" * bool(draws)
        )
        examples = _checked(read_like(source, encoder, options), source, output)
        if isinstance(encoder, TableEncoder) != (examples.columns is not None):
            form = "a table" if isinstance(encoder, TableEncoder) else "an array"
            raise InputError(f"The model learned from {form}, so --input must be {form} too.")
        _say(*examples.notes, *unknown_values(examples.x, encoder))
        trial = GapTrial.of(examples.x, encoder, settings.seed)
        completer = Completer(export.run, encoder, export.schema)
    else:
        examples = _checked(data.load(source, options=options), source, output)
        problem = pipeline.prepare(examples.x, None, settings, columns=examples.columns)
        _say(*examples.notes)
        trial = GapTrial.of(examples.x, problem.encoder, settings.seed)
        context = pipeline.Context(lambda stage: [Progress(stage)])
        fitted = fit_for_gaps(with_rows(problem, trial.x), context, draws=bool(draws))
        completer = fitted.completer("fill gaps")

    cells = examples.x if examples.cells is None else examples.cells
    _say(*trial.report(completer.fills(trial.x)), *completer.unfillable(cells))
    _say(*_on_gap_words(examples.x))
    for number, path in enumerate(paths):
        fills = completer.fills(examples.x, settings.seed + number * 2**48 if draws else None)
        _write(completer.filled(cells, examples.x, fills), fills, examples, source, path)
        print(
            f"Filled {_count(examples.x, fills):,} gaps in {len(fills):,} rows, and wrote {path}."
        )


def _named(output: Path, draws: int | None) -> Iterator[Path]:
    if not draws:
        yield output
    for number in range(1, (draws or 0) + 1):
        yield output.with_name(f"{output.stem}_{number}{output.suffix}")


def _checked(examples: data.Examples, source: str, output: Path) -> data.Examples:
    if isinstance(examples.x, Windows):
        raise InputError(
            f"This model fills the gaps of windows, not of a whole recording. Give --input a .npy "
            f"file of shape (windows, {', '.join(map(str, examples.x.shape[1:]))})."
        )
    if examples.columns is not None:
        tables.require_table_name(output)
    elif not source.lower().endswith(".npy"):
        raise InputError(f"--input must be a table or a .npy file, but it is {source}.")
    elif output.suffix.lower() != ".npy":
        raise InputError(f"For an array, --output must end in .npy, but it is {output}.")
    return examples


def _count(values: Any, fills: Any) -> int:
    if isinstance(fills, pd.DataFrame):
        values = values[fills.columns]
    return int(np.sum(np.asarray(pd.isna(values)) & np.asarray(pd.notna(fills))))


def _on_gap_words(values: Any) -> list[str]:
    if not isinstance(values, pd.DataFrame):
        return []
    has_word = values.select_dtypes("str").isin(_GAP_WORDS).any()
    sentence = (
        "Among words, a cell such as NA or ? is a word and no gap. Empty such cells to have them "
        "filled, in: {}."
    )
    return column_notes({sentence: list(has_word.index[has_word])})


def _write(filled: Any, fills: Any, examples: data.Examples, source: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(filled, pd.DataFrame):
        with written_whole(path) as scratch, scratch.open("wb") as file:
            np.save(file, filled)
        return
    read, written = Path(source).suffix.lower(), path.suffix.lower()
    if read in WORKBOOKS and written == ".xlsx":
        filled = filled.replace(_TRUTH_VALUES)
    elif written in tables.TYPED_SUFFIXES and not (read in PARQUET and written in PARQUET):
        filled = with_types(filled, fills)
    if examples.header and written not in PARQUET:  # Parquet needs a name of its own for each.
        filled = filled.set_axis(examples.header, axis=1)
    delimiter = examples.delimiter if examples.delimiter in _DELIMITERS else ","
    tables.write_table(filled, path, delimiter, bool(examples.header))


def _say(*notes: str) -> None:
    for note in notes:
        print(with_flags(impute_flags(), note))
