"""`keras-dbn predict`."""

from pathlib import Path

import pandas as pd
from absl.flags import FlagValues

from keras_dbn import data
from keras_dbn.errors import InputError
from keras_dbn.export.serving import DEFAULT_SIGNATURE
from keras_dbn.pipeline.fitted import joined
from keras_dbn.pipeline.visible import input_chunks
from keras_dbn.runs import tables
from keras_dbn.runs.network_task import read_like
from keras_dbn_cli import flags
from keras_dbn_cli.exports import make_room_for, open_export


def run(values: FlagValues) -> None:
    output = Path(values.output)
    tables.require_table_name(output)
    if output.exists() and Path(values.input).exists() and output.samefile(values.input):
        raise InputError("--output would replace --input. Choose another file.")
    export, encoder = open_export(values.model)
    examples = read_like(values.input, encoder, data.ReadOptions(**flags.reading_options(values)))
    for note in examples.notes:
        print(note)
    make_room_for(output)

    unused = {"reconstruction"} | ({"features"} if "targets" in export.schema else set())
    chunks = []
    for inputs in input_chunks(examples.x, encoder):
        outputs = export.run(DEFAULT_SIGNATURE, inputs)
        chunks.append({name: outputs[name] for name in outputs.keys() - unused})
    answers = tables.answer_columns(joined(chunks), export.schema)

    kept = examples.cells if examples.cells is not None else pd.DataFrame(index=answers.index)
    while clashes := answers.columns.intersection(kept.columns).tolist():
        print(f"The input has a column {clashes[0]!r}, so ours is 'predicted_{clashes[0]}'.")
        answers = answers.rename(columns={name: f"predicted_{name}" for name in clashes})
    tables.write_table(pd.concat([kept.reset_index(drop=True), answers], axis=1), output)
    print(f"Wrote {len(answers):,} rows to {output}.")
