import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline

import keras_dbn as kd
from keras_dbn.sklearn import DBNClassifier, DBNRegressor, DBNTransformer

X, Y = load_iris(return_X_y=True)
BRIEF = {"pretrain_epochs": 2, "validation_rows": 0, "random_state": 0}
TUNED = {"finetune_epochs": 20, "finetune_rate": 0.02, **BRIEF}


@pytest.fixture(scope="module")
def table():
    """The label follows from the colour. The index is shuffled and has gaps."""
    generator = np.random.default_rng(0)
    columns = {
        "colour": generator.choice(["red", "green", "blue"], 120),
        "net weight": np.where(generator.random(120) < 0.1, np.nan, generator.normal(900, 50, 120)),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.integers(0, 300, 120), "D"),
    }
    frame = pd.DataFrame(columns, index=3 * generator.permutation(120))
    return frame, frame["colour"].map({"red": "stop", "green": "go", "blue": "go"}).rename("act")


@pytest.fixture(scope="module")
def classifier(table):
    frame, labels = table
    half_labelled = labels.where(np.arange(len(labels)) % 4 > 0)
    return DBNClassifier([12, 8], **TUNED).fit(frame, half_labelled)


def test_a_table_with_text_gaps_dates_and_unlabelled_rows_is_learned(classifier, table):
    assert_array_equal(classifier.predict(table[0]), table[1])
    assert list(classifier.classes_) == ["go", "stop"]
    assert list(classifier.feature_names_in_) == ["colour", "net weight", "day"]


def test_an_estimator_that_was_pickled_without_an_argument_has_its_default(classifier):
    stored = DBNClassifier(**classifier.get_params())
    del stored.numeric_columns
    assert pickle.loads(pickle.dumps(stored)).get_params() == classifier.get_params()


def test_a_deep_copy_answers_from_its_own_weights(classifier, table):
    before = classifier.predict_proba(table[0])
    twin = deepcopy(classifier)
    assert_array_equal(twin.predict_proba(table[0]), before)
    twin.model_.layers[-1].bias.assign([100, 0])
    assert set(twin.predict(table[0])) == {"go"}
    assert_array_equal(classifier.predict_proba(table[0]), before)


def test_numeric_columns_keeps_a_row_number():
    frame = pd.DataFrame({"n": np.arange(len(X)), "petal": X[:, 2]})
    for named, kept in (([], ["petal"]), (["n"], ["n", "petal"])):
        model = DBNTransformer([2], pretrain_epochs=0, numeric_columns=named).fit(frame)
        assert list(model.fitted_.encoder.columns) == kept


def test_an_arrow_table_and_an_array_of_cells_are_read_like_the_frame(classifier, table):
    expected = classifier.predict_proba(table[0])
    arrow = pa.Table.from_pandas(table[0], preserve_index=False)
    assert_array_equal(classifier.predict_proba(arrow), expected)
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(classifier.predict_proba(table[0].to_numpy()), expected)


def test_the_networks_and_the_history_are_kept(classifier):
    assert [rbm.units for rbm in classifier.dbn_.rbms] == [12, 8]
    assert classifier.model_.output_shape == (None, 2)
    epochs = {stage: len(history["loss"]) for stage, history in classifier.history_.items()}
    assert epochs == {"layer_1": 2, "layer_2": 2, "finetune": 20}


def test_any_layer_gives_a_frame_when_one_is_asked_for(classifier, table):
    copy = pickle.loads(pickle.dumps(classifier)).set_output(transform="pandas")
    for layer, width in [(0, 12), (-1, 8)]:
        features = copy.transform(table[0], layer=layer)
        assert list(features) == [f"dbnclassifier{unit}" for unit in range(width)]
        assert features.index.equals(table[0].index)
        assert_array_equal(features, classifier.transform(table[0], layer=layer))
    with pytest.raises(kd.InputError, match="from -2 to 1"):
        copy.transform(table[0], layer=2)


def test_the_export_takes_raw_columns_and_answers_as_the_estimator(classifier, table, tmp_path):
    loaded = tf.saved_model.load(str(kd.export_saved_model(classifier, tmp_path)))
    frame = table[0]
    served = loaded.signatures["serving_default"](
        colour=tf.constant(list(frame["colour"])),
        net_weight=tf.constant(frame["net weight"].to_numpy()),
        day=tf.constant(list(frame["day"].dt.strftime("%Y-%m-%d"))),
    )
    assert_allclose(served["probabilities"], classifier.predict_proba(frame), atol=1e-6)
    assert [label.decode() for label in served["label"].numpy()] == list(table[1])
    with pytest.raises(NotFittedError):
        kd.export_saved_model(DBNClassifier(), tmp_path)


def test_none_is_no_label_and_minus_one_is_a_class():
    labels = [None if row % 3 == 0 else [-1, 3, 7][label] for row, label in enumerate(Y)]
    model = DBNClassifier([16], **TUNED).fit(X, labels)
    assert model.classes_.tolist() == [-1, 3, 7]
    assert model.predict(X).dtype == np.int64
    is_right = (model.predict(X) == np.array([-1, 3, 7])[Y])[np.arange(150) % 3 > 0]
    assert model.score(X, labels) == pytest.approx(is_right.mean())
    assert is_right.mean() > 0.9


def test_one_hot_labels_come_back_one_hot():
    one_hot = np.eye(3)[Y]
    model = DBNClassifier([16], **TUNED).fit(X, one_hot)
    assert model.predict(X).shape == (150, 3)
    assert model.score(X, one_hot) > 0.9


def test_several_targets_with_gaps_are_predicted_in_their_own_units():
    targets = np.c_[50_000 + 70_000 * X[:, 2], -0.001 * X[:, 0]]
    given = np.where(np.arange(150)[:, None] % 5 == 0, np.nan, targets)
    model = DBNRegressor([32], dropout=0, **TUNED).fit(X, given)
    assert model.score(X, targets) > 0.9
    assert model.score(X, given) > 0.9
    assert_allclose(model.predict(X), model.fitted_.predict(X), rtol=1e-5)
    assert_allclose(model.predict(X[7:8])[0], model.predict(X)[7], rtol=1e-12)


def test_images_keep_their_shape_and_an_autoencoder_gives_its_code():
    images = load_digits().images[:200].astype("uint8")
    model = DBNTransformer([24, 3], task="autoencode", finetune_epochs=5, **BRIEF).fit(images)
    assert model.transform(images).shape == (200, 3)
    assert model.model_.output_shape == (None, 8, 8)
    assert model.history_["finetune"]["loss"][-1] < model.history_["finetune"]["loss"][0]


def test_a_sparse_matrix_and_a_shuffled_frame_give_the_features_of_their_array():
    bits = (load_digits().data[:100] > 8).astype("float32")
    frame = pd.DataFrame(bits, index=7 * np.random.default_rng(0).permutation(100))
    model = DBNTransformer([8], gibbs_steps=1, **BRIEF)
    assert_array_equal(model.fit_transform(frame), model.fit_transform(bits))
    assert_array_equal(model.fit_transform(scipy.sparse.csc_array(bits)), model.transform(bits))


def test_named_columns_of_measurements_give_the_features_of_their_array():
    frame = load_iris(as_frame=True).data.sample(frac=0.8, random_state=0)
    model = DBNTransformer([8], gibbs_steps=1, **BRIEF)
    assert_array_equal(model.fit_transform(frame), model.fit_transform(frame.to_numpy()))


def test_a_position_makes_a_column_of_an_array_categorical():
    rows = [[*values, name] for values, name in zip(X, np.array(["a", "b", "c"])[Y], strict=True)]
    model = DBNTransformer([4], categorical_columns=[4], **BRIEF).fit(rows)
    assert model.dbn_.rbms[0].visible.width == 4 + 3
    assert model.transform(rows[:2]).shape == (2, 4)


def test_a_transformer_feeds_a_pipeline_in_cross_validation():
    steps = make_pipeline(DBNTransformer(gibbs_steps=1, random_state=0), LogisticRegression())
    assert cross_validate(steps, X, Y, cv=2)["test_score"].min() > 0.8


def test_a_grid_search_in_two_processes_scores_as_this_process_does():
    folds, model = KFold(2, shuffle=True, random_state=0), DBNClassifier([16], **TUNED)
    grid = {"finetune_rate": [1e-6, 0.02]}
    search = GridSearchCV(model, grid, cv=folds, n_jobs=2, scoring="neg_log_loss").fit(X, Y)
    assert search.best_params_ == {"finetune_rate": 0.02}
    here = cross_validate(model, X, Y, cv=folds, scoring="neg_log_loss")["test_score"]
    assert search.best_score_ == pytest.approx(here.mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (DBNClassifier([0]), "^`hidden_units` must be a whole number from 1"),
        (DBNClassifier([8], pretrain_rate=[0.1, 0.2]), "^`pretrain_rate` has 2 values"),
        (DBNTransformer(task="classify"), "task must be unsupervised or autoencode"),
    ],
)
def test_a_bad_argument_is_named_as_it_was_written(estimator, message):
    with pytest.raises(kd.InputError, match=message):
        estimator.fit(X, Y)


def test_a_fit_prints_only_if_verbose_and_a_failed_one_leaves_no_model(capsys):
    model = DBNTransformer([4], gibbs_steps=1, **BRIEF).fit(X)
    assert not capsys.readouterr().out
    model.set_params(verbose=2).fit(X)
    printed = capsys.readouterr().out
    assert "The network is 4-4 (`hidden_units`)" in printed
    assert "layer_1: epoch 2/2  loss" in printed
    with pytest.raises(kd.InputError, match="infinity"):
        model.fit(np.where(X > 7, np.inf, X))
    with pytest.raises(NotFittedError):
        model.transform(X)
