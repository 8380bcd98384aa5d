"""`keras-dbn predict`."""

from pathlib import Path
from typing import Any

import pandas as pd

from keras_dbn import data
from keras_dbn.columns.cells import as_written
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.channel_scaling import WindowEncoder
from keras_dbn.export import Export
from keras_dbn.pipeline.fitted import joined
from keras_dbn.pipeline.visible import input_chunks, unknown_values
from keras_dbn.runs import tables
from keras_dbn.runs.later_data import read_like
from keras_dbn.serving import DEFAULT_SIGNATURE
from keras_dbn_cli.exports import open_export
from keras_dbn_cli.flags import predict_flags
from keras_dbn_cli.output_paths import checked_output, require_outside
from keras_dbn_cli.wording import with_flags


def run(model: str, source: str, output: Path, reading: dict[str, Any]) -> None:
    """Writes the input's columns and the answers. Both splits of a source that has two are read."""
    tables.require_table_name(output)
    # A table in a folder of images is not among the inputs.
    read = None if Path(source).is_dir() else source
    output = checked_output(output, {"--input": read, "--model": model})
    export, encoder = open_export(model)
    if isinstance(encoder, WindowEncoder):  # There it could replace a recording, or pass for one.
        require_outside("--output", output, {"--input": source})
    examples = read_like(source, encoder, data.ReadOptions(**reading, keep_empty_rows=True))
    for note in (*examples.notes, *unknown_values(examples.x, encoder)):
        print(with_flags(predict_flags(), note))
    output.parent.mkdir(parents=True, exist_ok=True)

    is_typed = output.suffix.lower() in tables.TYPED_SUFFIXES
    table = _scored(export, encoder, examples, is_typed)
    if examples.test is not None:
        splits = {"train": table, "test": _scored(export, encoder, examples.test, is_typed)}
        table = pd.concat(splits, names=["split"]).reset_index("split")
    tables.write_table(table, output)
    print(f"Wrote {len(table):,} rows to {output}.")


def _scored(
    export: Export, encoder: Encoder, examples: data.Examples, is_typed: bool
) -> pd.DataFrame:
    unused = {"reconstruction"} | ({"features"} if "targets" in export.schema else set())
    chunks = []
    for inputs in input_chunks(examples.x, encoder):
        outputs = export.run(DEFAULT_SIGNATURE, inputs)
        chunks.append({name: outputs[name] for name in outputs.keys() - unused})
    answers = tables.answer_columns(joined(chunks), export.schema)
    if examples.cells is None:
        return answers

    kept = examples.cells.reset_index(drop=True)
    while clashes := answers.columns.intersection(kept.columns).tolist():
        print(f"The input has a column {clashes[0]!r}, so ours is 'predicted_{clashes[0]}'.")
        answers = answers.rename(columns={name: f"predicted_{name}" for name in clashes})
    if is_typed and isinstance(examples.x, pd.DataFrame):
        kept = with_types(kept, examples.x)
    return pd.concat([kept, answers], axis=1)


def with_types(cells: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """Returns the cells for a format that has types, where a number would else stay text."""
    cells, numbers = cells.copy(), values.select_dtypes("number").reset_index(drop=True)
    texts = cells.select_dtypes(["object", "str"]).columns.intersection(numbers.columns)
    cells[texts] = numbers[texts]
    for name in cells.columns[cells.dtypes == "object"]:  # A workbook's may be of several types.
        column = cells[name].mask(cells[name].astype("str") == "").infer_objects()
        cells[name] = column.map(as_written, "ignore") if column.dtype == object else column
    return cells
