"""Filling gaps and drawing rows, through a fitted model."""

import pickle
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import keras_dbn as kd
from keras_dbn import pipeline
from keras_dbn.columns import read_columns
from keras_dbn.export import Export
from keras_dbn.pipeline.drawing_machine import train_drawing
from keras_dbn.pipeline.drawn_check import share_nearer_training
from keras_dbn.pipeline.filling_machine import train_smoothing
from keras_dbn.pipeline.given_cells import blank_inputs
from keras_dbn_settings import Settings

BRIEF = {"task": "unsupervised", "hidden_units": 8, "gibbs_steps": 1, "validation_rows": 0}


def people(rows=400):
    """Two groups far apart, of which the smaller has a fifth of the rows."""
    generator = np.random.default_rng(0)
    is_old = np.arange(rows) % 5 == 0
    table = {
        "steps": generator.poisson(np.where(is_old, 2, 40)).astype(float),
        "group": np.where(is_old, "old", "young"),
        "income": generator.lognormal(np.where(is_old, 6, 2), 0.4).round(2),
        "town": np.where(is_old, "Bath", generator.choice(["York", "Hull"], rows)).astype(object),
        "born": pd.Timestamp("2000-01-01")
        + pd.to_timedelta(generator.integers(900, size=rows) - 20_000 * is_old, "D"),
        "ticked": np.where(generator.random(rows) < 0.5, "x", None),
    }
    table["town"][1:80:2] = [f"hamlet {number}" for number in range(40)]
    return pd.DataFrame(table)


@pytest.fixture(scope="module")
def fitted():
    """It learns `group` as a label, from rows with gaps."""
    table = people()
    gaps = np.random.default_rng(1).random(table.shape) < [0.1, 0.1, 0.1, 0.1, 0.1, 0]
    values, columns, _ = read_columns(table.mask(gaps), {})
    y = values.pop("group").to_numpy(object, na_value=None)
    settings = Settings(**BRIEF, pretrain_epochs=25)
    problem = pipeline.prepare(values, y, settings, columns=columns, target_names=["group"])
    return pipeline.fit(problem, jobs=["filling", "smoothing", "drawing"]).fitted


@pytest.fixture(scope="module")
def drawn(fitted):
    return fitted.sample(600, seed=0)


@pytest.fixture
def with_gaps():
    table = people()[:20].drop(columns="group").set_axis(range(100, 120))
    table.loc[[100, 102], ["steps", "town"]] = None
    table.loc[[104, 105], ["income", "born"]] = None
    return table


def test_fills_follow_the_row_and_other_cells_stay(fitted, with_gaps):
    filled = fitted.impute(with_gaps)
    pd.testing.assert_frame_equal(filled.mask(with_gaps.isna()), with_gaps)
    assert filled.drop(columns="ticked").notna().all(axis=None)
    assert filled["ticked"].equals(with_gaps["ticked"])
    assert filled["steps"][100] < 10 < 30 < filled["steps"][102] and not any(filled["steps"] % 1)
    assert filled["town"][100] == "Bath" and filled["town"][102] in ("York", "Hull")
    assert filled["born"][105].year < 1960 < 1990 < filled["born"][104].year


def test_a_run_of_format_1_fills_and_draws_with_its_stack():
    stored = Path(__file__).parents[1] / "stored" / "format_1"
    model = kd.load_run(stored / "unsupervised" / "run")
    rows = model.sample(4, seed=0)
    assert not model.machines and model.impute(rows.mask(np.eye(*rows.shape) > 0)).notna().all(
        axis=None
    )
    with pytest.raises(kd.InputError, match="Only an unsupervised model can fill gaps"):
        kd.load_run(stored / "regress" / "run").impute(rows)


def test_an_unknown_category_stays_as_it_is(fitted, with_gaps):
    with pytest.warns(UserWarning, match="never saw"):
        assert set(fitted.impute(with_gaps.assign(town="Oz"))["town"]) == {"Oz"}


def test_drawn_fills_vary_with_the_seed_and_are_never_gaps(fitted):
    rows = people().drop(columns="group").assign(town=None, income=np.nan)
    first, same, other = (fitted.impute(rows, draw=True, seed=seed) for seed in (0, 0, 1))
    assert first.equals(same) and (first["income"] != other["income"]).mean() > 0.9
    assert set(first["town"]) == {"Bath", "York", "Hull"}
    assert np.mean((first["income"] > 60) == (rows["steps"] < 15)) > 0.9


def test_drawn_rows_have_the_files_columns_types_decimals_and_bounds(drawn):
    real = people()
    assert list(drawn) == list(real) and drawn["steps"].dtype == np.int64
    for name in ("steps", "income", "born"):
        assert drawn[name].between(real[name].min(), real[name].max()).all()
    assert drawn["income"].equals(drawn["income"].round(2))
    assert drawn["born"].equals(drawn["born"].dt.normalize())
    assert drawn["ticked"].notna().mean() == pytest.approx(0.5, abs=0.1)


def test_a_category_too_rare_to_store_is_drawn_as_a_gap(drawn):
    assert set(drawn["town"].dropna()) == {"Bath", "York", "Hull"}
    assert drawn["town"].isna().mean() == pytest.approx(0.1, abs=0.05)


def test_a_label_is_drawn_with_its_rows_but_is_no_input(fitted, drawn):
    assert np.mean((drawn["group"] == "old") == (drawn["steps"] < 15)) > 0.93
    assert "group" not in fitted.encoder.input_specs
    assert "group" not in [column.name for column in fitted.machines["filling"].bins.columns]


@pytest.mark.parametrize("given", [{"group": "old"}, {"town": "Bath", "steps": 3}])
def test_given_cells_are_kept_and_decide_the_others(fitted, given):
    rows = fitted.sample(100, given=given, seed=0)
    assert (rows[list(given)] == pd.Series(given)).all(axis=None)
    assert (rows["income"] > 60).mean() > 0.9


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"height": 1}, "names 'height', which the model does not draw. Its columns are 'steps'"),
        ({"town": "Oz"}, "its categories are 'Bath', 'Hull', 'York'"),
        ({"steps": "many"}, "no number"),
        ({"steps": -1}, "values lay from 0"),
        ({"born": "1800-01-01"}, "values lay from 1945"),
        ({"steps": None}, "is a gap"),
    ],
)
def test_what_cannot_be_given_is_refused(fitted, given, message):
    with pytest.raises(kd.InputError, match=message):
        fitted.sample(1, given=given)


def test_a_pickle_and_an_export_answer_as_the_model_does(fitted, drawn, with_gaps, tmp_path):
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.sample(600, seed=0).equals(drawn)
    export, encoder = Export.open(kd.export_saved_model(copy, tmp_path)), fitted.encoder
    filled = export.run("impute", encoder.inputs(encoder.read(with_gaps)))
    np.testing.assert_array_equal(filled["income"], fitted.impute(with_gaps)["income"])
    # A column has taken the key `steps`.
    blank = blank_inputs([encoder], 600) | {"group": [""] * 600, "steps_2": 50, "seed": 0}
    np.testing.assert_array_equal(export.run("sample_given", blank)["income"], drawn["income"])
    assert export.run("sample", {"count": 3, "steps": 5, "seed": 0})["means"].shape == (3, 5)


def test_a_small_separate_cluster_gets_its_share_and_its_label():
    generator = np.random.default_rng(0)
    patterns, y = generator.random((2, 40)) < 0.5, (np.arange(400) % 8 == 0).astype(int)
    x = (patterns[y] ^ (generator.random((400, 40)) < 0.02)).astype(np.uint8)
    problem = pipeline.prepare(x, y, Settings(**BRIEF, pretrain_epochs=16))
    model = pipeline.fit(problem, jobs=["drawing"]).fitted
    for given, share in (({}, 0.125), ({"label": 1}, 1)):
        rows = model.sample(400, given=given, seed=0)
        assert np.mean((rows != patterns[1]).sum(1) < 6) == pytest.approx(share, abs=0.05)


def test_the_stack_fills_and_draws_images():
    x = np.repeat(np.eye(2)[np.arange(200) % 2], 18, axis=1).reshape(200, 6, 6) * 255
    problem = pipeline.prepare(x, None, Settings(**BRIEF, pretrain_epochs=30))
    model, holed = pipeline.fit(problem).fitted, x[:4].copy()
    holed[:, ::2, :2] = np.nan
    assert not model.machines
    np.testing.assert_array_equal(model.impute(holed), x[:4])
    assert np.mean(model.impute(holed, draw=True, seed=0) == x[:4]) > 0.95
    assert model.sample(3, seed=0).shape == (3, 6, 6)
    with pytest.raises(kd.InputError, match="those of images"):
        model.sample(1, given={"label": 1})


def test_a_machine_resumes_from_its_checkpoints_exactly(tmp_path):
    class Stop(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch:
                raise KeyboardInterrupt

    x = people()[["steps", "income"]].mask(np.eye(400, 2, dtype=bool))
    problem = pipeline.prepare(x, None, Settings(**BRIEF, pretrain_epochs=5))
    with pytest.raises(KeyboardInterrupt):
        train_drawing(problem, pipeline.Context(lambda _: [Stop()], tmp_path))
    assert list(tmp_path.glob("drawing/epoch_000001.npz"))
    resumed = train_drawing(problem, pipeline.Context(checkpoint_dir=tmp_path))
    whole = train_drawing(problem, pipeline.Context())
    np.testing.assert_array_equal(resumed.rbm.kernel, whole.rbm.kernel)


def test_the_check_for_copying_tells_copies_from_new_rows():
    train, held, new = np.random.default_rng(0).normal(size=(3, 500, 4))
    assert share_nearer_training(train, held, train + 0.01) > 0.99
    assert share_nearer_training(train, held, new) == pytest.approx(0.5, abs=0.08)
    assert share_nearer_training(train, train, train) == 0.5


def test_a_given_category_is_spelled_as_in_the_file(fitted):
    assert set(fitted.sample(3, given={"town": "bath"})["town"]) == {"Bath"}


def test_labels_keep_their_names_in_any_order_and_truth_values_their_type(tmp_path):
    people(80).assign(paid=[True, False] * 40).to_csv(tmp_path / "in.csv", index=False)
    examples = kd.data.load(str(tmp_path / "in.csv"), target=["income", "group"])
    named = {"columns": examples.columns, "target_names": examples.target_names}
    settings = Settings(**BRIEF, pretrain_epochs=1)
    problem = pipeline.prepare(examples.x, examples.y, settings, **named)
    rows = pipeline.fit(problem, jobs=["drawing"]).fitted.sample(50, seed=0)
    assert set(rows["group"]) <= {"old", "young"} and rows["income"].min() > 0
    assert rows["paid"].dtype == bool


def test_both_copies_of_a_number_in_a_supervised_encoder_are_hidden_together():
    x, settings = people()[["steps", "income"]], Settings(**BRIEF, pretrain_epochs=1)
    encoder = pipeline.prepare(x, np.arange(400) % 2, Settings()).encoder
    problem = pipeline.prepare(x, None, settings, encoder=encoder)
    groups = train_smoothing(problem, pipeline.Context()).rbms[0].objective.groups
    assert len(groups) > 2 and set(groups) == {0, 1}
