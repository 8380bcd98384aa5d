"""The pipeline at its defaults, on the inputs that trouble other packages."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs, make_friedman1
from sklearn.metrics import r2_score, recall_score

import keras_dbn as kd
from keras_dbn import pipeline
from keras_dbn.export import Export
from keras_dbn_settings import Settings

QUICK = {"hidden_units": [16], "pretrain_epochs": 2, "finetune_epochs": 15}


def fit(x, y, rows=None, **settings):
    return pipeline.fit(pipeline.prepare(x, y, Settings(**settings), rows=rows))


def served(fitted, x, folder):
    export = Export.open(kd.export_saved_model(fitted, folder))
    return export.run("serving_default", fitted.encoder.inputs(fitted.encoder.read(x)))


@pytest.fixture(scope="module")
def plants():
    generator = np.random.default_rng(0)
    kind = generator.integers(3, size=240)
    x = pd.DataFrame(generator.normal(kind[:, None], 0.5, (240, 3)), columns=["a", "pH", "Größe"])
    x["soil"] = np.array(["clay", "sand", "loam"])[generator.integers(3, size=240)]
    x.loc[::9, "a"] = np.nan
    return x, np.array(["fern", "moss", "oak"], object)[kind]


def test_rare_classes_are_found_in_unscaled_data():
    x, y = make_blobs([1600, 200, 120, 80], n_features=20, random_state=0)
    x = np.interp(x, (x.min(), x.max()), (-40, 120))
    fitted = fit(x, y, rows=np.arange(1500)).fitted
    assert recall_score(y[1500:], fitted.predict(x[1500:]), average=None).min() > 0.8


@pytest.mark.parametrize("members", [1, 3])
def test_smoothed_labels_give_smoothed_probabilities_and_noise_stays_in_training(members):
    x, y = make_blobs(300, centers=[[0, 9], [9, 0], [9, 9]], cluster_std=0.3, random_state=0)
    settings = {
        "label_smoothing": 0.3,
        "input_noise": 0.1,
        "finetune_rate": 0.03,
        "finetune_decay": 0,
    }
    fitted = pickle.loads(pickle.dumps(fit(x, y, **QUICK, **settings, members=members).fitted))
    assert members > 1 or fitted.model.get_layer("input_noise").stddev == 0.1
    confidence = fitted.predict_proba(x)[np.arange(300), y].mean()
    assert confidence == pytest.approx(0.7 + 0.3 / 3, abs=0.02)
    np.testing.assert_array_equal(fitted.predict_proba(x), fitted.predict_proba(x))


def test_independent_columns_do_not_silence_the_network():
    x, y = make_friedman1(3000, noise=0.5, random_state=0)
    fitted = fit(x, y, rows=np.arange(2600), finetune_epochs=20).fitted
    assert r2_score(y[2600:], fitted.predict(x[2600:])) > 0.9


def test_large_targets_are_answered_in_their_own_units(tmp_path):
    x = np.random.default_rng(0).random((300, 4)) * 10
    y = np.stack([50_000 + 45_000 * x[:, 0], 0.001 * (x[:, 1] - x[:, 2])], axis=1)
    fitted = fit(x, y, rows=np.arange(240)).fitted
    answers = fitted.predict(x[240:])
    assert r2_score(y[240:], answers, multioutput="raw_values").min() > 0.9
    np.testing.assert_allclose(
        served(fitted, x[240:], tmp_path)["value"], answers, rtol=1e-4, atol=1e-7
    )


@pytest.mark.parametrize(
    "form",
    [lambda k: np.eye(3, dtype="int64")[k], lambda k: k[:, None], lambda k: np.array([1, 3, 7])[k]],
    ids=["one-hot", "column", "ids with gaps"],
)
def test_labels_come_back_as_they_went_in(form):
    x, kinds = make_blobs(90, n_features=4, cluster_std=0.5, random_state=0)
    y = form(kinds)
    answers = fit(x, y, **QUICK, finetune_rate=0.02).fitted.predict(x)
    np.testing.assert_array_equal(answers, y.squeeze())


def test_a_columns_unit_and_origin_change_nothing(plants, tmp_path):
    x, y = plants
    moved = x.assign(a=x["a"] * 1e6, pH=x["pH"] + 1e6)
    expected = fit(x, y, **QUICK).fitted.predict_proba(x)
    fitted = fit(moved, y, **QUICK).fitted
    assert (fitted.predict(moved) == y).mean() > 0.7
    np.testing.assert_allclose(
        served(fitted, moved, tmp_path)["probabilities"], expected, atol=1e-3
    )


def test_rows_outside_the_training_rows_change_no_weight(plants):
    x, y = plants
    spoilt_x, spoilt_y = x.copy(), y.copy()
    spoilt_x.loc[200:, ["a", "soil"]] = 1e9, "peat"
    spoilt_y[200:] = "cactus"
    clean, spoilt = (
        fit(*data, rows=np.arange(200), **QUICK).fitted for data in ((x, y), (spoilt_x, spoilt_y))
    )
    for ours, theirs in zip(clean.model.get_weights(), spoilt.model.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_frames_index_does_not_matter(plants):
    x = plants[0].drop(columns="soil")
    indexed = x.set_axis(np.random.default_rng(0).permutation(1000)[: len(x)])
    features = [fit(data, None, **QUICK).fitted.transform(data) for data in (indexed, x.to_numpy())]
    np.testing.assert_allclose(*features, atol=1e-6)


def test_columns_of_any_spread_leave_the_scales_above_the_floor():
    x = np.random.default_rng(0).normal(size=(200, 1)) * [0, 0.001, 1, 1000]
    fitted = fit(x, None, hidden_units=[8], gibbs_steps=1).fitted
    assert np.min(fitted.dbn.rbms[0].visible.scale) >= 0.2
    rebuilt = fitted.outputs(x)["reconstruction"]
    np.testing.assert_array_equal(rebuilt[:, 0], 0)
    assert r2_score(x[:, 1:], rebuilt[:, 1:], multioutput="raw_values").min() > 0.6


def test_a_pickled_model_gives_the_same_answers(plants):
    fitted = fit(*plants, **QUICK).fitted
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(plants[0]), fitted.predict_proba(plants[0]))


def test_the_graph_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for rows in (1000, 100_000):
        x, y = make_blobs(rows, n_features=4, random_state=0)
        fitted = fit(
            x,
            y,
            hidden_units=[4],
            pretrain_epochs=1,
            finetune_epochs=1,
            batch_size=500,
            finetune_decay=0,
        ).fitted
        export = kd.export_saved_model(fitted, tmp_path / str(rows))
        sizes.append(sum(file.stat().st_size for file in export.rglob("*") if file.is_file()))
    assert sizes[1] == pytest.approx(sizes[0], rel=0.05)


class TestFewLabels:
    def test_a_label_budget_is_exact_and_spends_nothing_on_validation(self):
        x, y = load_digits(return_X_y=True)
        problem = pipeline.prepare(x, y, Settings(labeled_rows=50))
        np.testing.assert_array_equal(np.bincount(y[problem.labelled]), [5] * 10)
        assert (len(problem.validation), len(problem.train)) == (0, len(x))

    def test_unlabelled_rows_help_and_their_hidden_labels_are_not_used(self):
        x, y = load_digits(return_X_y=True)
        order = np.random.default_rng(0).permutation(len(x))
        x, y = x[order], y[order]
        accuracies = []
        for options in {}, {"pretrain_epochs": 0, "spread_labels": False}:
            settings = Settings(labeled_rows=50, finetune_epochs=30, hidden_units=[128], **options)
            problem = pipeline.prepare(x, y, settings, rows=np.arange(1250))
            problem.y[np.setdiff1d(np.arange(len(x)), problem.labelled)] = 0
            accuracies.append(np.mean(pipeline.fit(problem).fitted.predict(x[1250:]) == y[1250:]))
        ours, from_labels_alone = accuracies
        assert ours > max(0.85, from_labels_alone)

    def test_labels_are_not_spread_where_neighbours_say_little(self):
        x = np.random.default_rng(0).normal(size=(600, 30))
        settings = Settings(
            labeled_rows=200, hidden_units=[128], pretrain_epochs=1, finetune_epochs=0
        )
        (note,) = pipeline.fit(pipeline.prepare(x, x[:, 0] > 0, settings)).notes
        assert note.startswith("Labels were not spread")


def test_an_autoencoder_with_a_linear_code_has_rivals():
    untrained = {"pretrain_epochs": 0, "finetune_epochs": 0, "hidden_units": [6, 4, 2]}
    settings = Settings(task="autoencode", compare_scratch=True, **untrained)
    outcome = pipeline.fit(
        pipeline.prepare(np.random.default_rng(0).random((30, 8)), None, settings)
    )
    hidden = [type(rbm.hidden).__name__ for rbm in outcome.rivals["relu"].dbn.rbms]
    assert hidden == ["NoisyReLU", "Bernoulli", "Gaussian"]


def test_sigmoid_outputs_are_served_as_probabilities():
    x = np.random.default_rng(0).normal(size=(30, 2))
    untrained = {"pretrain_epochs": 0, "finetune_epochs": 0, "output_activation": "sigmoid"}
    fitted = pipeline.fit(pipeline.prepare(x, np.arange(30) % 3, Settings(**untrained))).fitted
    np.testing.assert_allclose(fitted.predict_proba(x).sum(axis=1), 1, rtol=1e-5)


class TestAnomalies:
    @staticmethod
    def rows(count, seed):
        generator = np.random.default_rng(seed)
        values = generator.normal(size=(count, 1)) + 0.3 * generator.normal(size=(count, 4))
        frame = pd.DataFrame(values, columns=list("abcd"))
        return frame.assign(site=generator.choice(["x", "y", "z"], count), version=2.0)

    @pytest.fixture(scope="class", params=[[], ["density"]], ids=["stack", "density"])
    @classmethod
    def fitted(cls, request):
        settings = Settings(pretrain_epochs=1 if request.param else 10, false_alarm_rate=0.1)
        problem = pipeline.prepare(cls.rows(2000, 0), None, settings)
        return pipeline.fit(problem, jobs=request.param).fitted

    def test_new_normal_rows_are_flagged_at_the_rate_asked_for(self, fitted):
        assert fitted.outputs(self.rows(4000, 1))["is_anomaly"].mean() == pytest.approx(
            0.1, abs=0.04
        )

    def test_a_column_of_many_rare_categories_does_not_raise_the_rate(self):
        x = self.rows(3000, 0)
        x["town"] = [f"town {row}" if row % 5 == 0 else "here" for row in range(3000)]
        problem = pipeline.prepare(x, None, Settings(pretrain_epochs=1), rows=np.arange(1500))
        fitted = pipeline.fit(problem, jobs=["density"]).fitted
        assert fitted.outputs(x[1500:])["is_anomaly"].mean() == pytest.approx(0.05, abs=0.03)

    def test_a_broken_correlation_is_flagged(self, fitted):
        strange = self.rows(100, 1).assign(a=2.0, b=-2.0)
        assert fitted.outputs(strange)["is_anomaly"].all()

    @pytest.mark.parametrize("change", [{"site": "new"}, {"version": 3.0}])
    def test_what_training_never_saw_raises_every_usual_score_past_one(self, fitted, change):
        x = self.rows(200, 1)
        before, after = (fitted.outputs(rows)["anomaly_score"] for rows in (x, x.assign(**change)))
        assert (after > 1).all()
        assert (after > before)[before < 1].all()

    @pytest.mark.parametrize("change", [{"a": np.nan}, {"site": None}, {"version": np.nan}])
    def test_a_gap_alone_raises_no_alarm(self, fitted, change):
        x = self.rows(1000, 1)
        before, after = (fitted.outputs(rows) for rows in (x, x.assign(**change)))
        assert after["anomaly_score"].mean() <= before["anomaly_score"].mean() + 1e-6
        assert after["is_anomaly"].mean() <= before["is_anomaly"].mean() + 0.005


@pytest.mark.parametrize("rows", [30, 1_000, 1_000_000])
def test_the_number_of_updates_follows_the_size_of_the_data(rows):
    x = np.random.default_rng(0).normal(size=(rows, 3)).astype("float32")
    problem = pipeline.prepare(x, (x[:, 0] > 0).astype(int), Settings())
    settings = problem.settings
    updates = settings.finetune_epochs * -(-len(problem.labelled) // settings.batch_size)
    assert 300 <= updates <= 50_000
    assert len(problem.judging(rows)) == rows


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (None, {"task": "classify"}, "needs labels"),
        (np.zeros(40, int), {"task": "classify"}, "only one class"),
        (np.arange(40) % 4, {"labeled_rows": 3}, "at least the 4 classes"),
        (np.arange(40) % 4, {"labeled_rows": 41}, "only 40 rows"),
        (np.arange(40) % 4, {"hidden_units": [4, 4], "pretrain_epochs": [1, 1, 1]}, "2 layers"),
        (np.arange(40) % 4, {"group_column": "site"}, "there is no table"),
        (None, {"ignore_columns": ["a"]}, "need a table"),
        (np.arange(40) % 4, {"sampler": "pt"}, "`hidden_types='bernoulli'`"),
        (np.arange(40) % 4, {"hidden_types": "gaussian"}, "cannot start with gaussian"),
        (np.arange(40), {"task": "classify", "members": 1}, "`validation_rows=0`"),
    ],
)
def test_settings_that_do_not_fit_the_data_are_refused(y, settings, message):
    x = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(kd.InputError, match=message):
        pipeline.prepare(x, y, Settings(**settings))


def test_persistent_chains_are_refused_for_gaps_before_training(plants):
    with pytest.raises(kd.InputError, match="Use `sampler='cd'`"):
        pipeline.prepare(*plants, Settings(sampler="pcd"))


def test_an_empty_label_is_never_held_out_for_validation(plants):
    x, y = plants
    y = np.where(np.arange(len(y)) % 2, y, "")
    validation = pipeline.prepare(x, y, Settings(members=1)).validation
    assert len(validation) == 24
    assert (y[validation] != "").all()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, 3, np.nan], ["1", "3"]),
        ([1.0, 3.0], ["1.0", "3.0"]),
        ([1.5, 3, np.nan], ["1.5", "3.0"]),
    ],
)
def test_gaps_do_not_turn_integer_labels_into_floats(plants, labels, expected):
    problem = pipeline.prepare(plants[0], np.resize(labels, 240), Settings())
    assert list(map(str, problem.targets.values)) == expected


@pytest.mark.parametrize(
    "settings", [{"finetune_epochs": 0}, {"task": "unsupervised", "pretrain_epochs": 0}]
)
def test_a_model_that_will_not_be_trained_says_so(plants, settings):
    assert "are random" in pipeline.prepare(*plants, Settings(**settings)).notes[-1]
