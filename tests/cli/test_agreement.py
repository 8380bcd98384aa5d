"""Whatever the table, training, `predict` and the loaded run give the same answers."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cli_runs import BRIEF, call, train
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import keras_dbn as kd

ROWS = 20
NAMES = ["fixed acidity", "Größe", "class", "pH", "ph", "self", "inputs", "a/b:0", "2nd"]
CELLS = [
    st.floats(-1e9, 1e9),
    st.integers(-3, 3),
    st.booleans(),
    st.sampled_from(["red", "Red", "NA", "é", "a, b", "=1+1"]),
    st.dates().map(lambda date: date.replace(year=2020)),
]
COLUMNS = st.one_of([st.lists(cell | st.none(), min_size=ROWS, max_size=ROWS) for cell in CELLS])
TABLES = st.dictionaries(st.sampled_from(NAMES), COLUMNS, min_size=4, max_size=6)


@settings(derandomize=True, deadline=None, max_examples=4, database=None, phases=[Phase.generate])
@given(columns=TABLES)
def test_training_predict_and_load_run_agree_on_any_table(columns):
    table = pd.DataFrame(columns | {"useful": np.arange(ROWS) % 3, "kind": ["x", "y"] * 10})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, new, output = (folder / f"{stem}.csv" for stem in ("table", "new", "scored"))
        table.to_csv(source, index=False)
        table.iloc[:, -2::-1].to_csv(new, index=False)
        run = train(folder, source, f"--target=kind {BRIEF} --finetune_epochs=1")
        result = call("predict", f"--model={run.exports}", f"--input={new}", f"--output={output}")
        assert result.status == 0, result.err
        scored = pd.read_csv(output).filter(like="probability_").to_numpy()
        tested = run.table("test_predictions").set_index("row").filter(like="probability_")
        loaded = kd.load_run(run.folder).predict_proba(table)
    np.testing.assert_allclose(scored[tested.index], tested, atol=1e-5)
    np.testing.assert_allclose(scored, loaded, atol=1e-5)
