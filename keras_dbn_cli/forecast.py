"""`keras-dbn forecast`."""

import functools
from pathlib import Path
from typing import Any

from keras_dbn import data
from keras_dbn.errors import InputError
from keras_dbn.export import Export
from keras_dbn.files import require_local
from keras_dbn.forecasting.forecaster import forecasts_of
from keras_dbn.forecasting.layout import Layout
from keras_dbn.formats import reporting_damage
from keras_dbn.runs import tables
from keras_dbn.runs.series_run import read_series
from keras_dbn.serving import DEFAULT_SIGNATURE
from keras_dbn_cli.exports import is_forecaster
from keras_dbn_cli.flags import forecast_flags
from keras_dbn_cli.output_paths import checked_output
from keras_dbn_cli.wording import with_flags


def run(model: str, source: str, output: Path, reading: dict[str, Any]) -> None:
    """Writes the steps that follow each series of the input."""
    tables.require_table_name(output)
    output = checked_output(output, {"--input": source, "--model": model})
    require_local("--model", model)
    export = Export.open(model)
    if not is_forecaster(export):
        raise InputError(
            f"{export.path} is not a forecaster. Give --model one that was trained with --horizon."
        )
    with reporting_damage(f"The schema in {export.path}", "Copy or export it again."):
        layout = Layout.from_config(export.schema["layout"])
    examples = read_series(source, data.ReadOptions(**reading), layout.columns)
    history, notes = layout.history(examples.x)
    table, more = forecasts_of(
        history, export.schema, functools.partial(export.run, DEFAULT_SIGNATURE)
    )
    for note in (*examples.notes, *notes, *more):
        print(with_flags(forecast_flags(), note))
    output.parent.mkdir(parents=True, exist_ok=True)
    tables.write_table(table, output)
    print(f"Wrote {len(table):,} rows to {output}.")
