from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics

from keras_dbn.encoding import Classes, Quantities
from keras_dbn.tasks import Classify, Regress, Sample, Unsupervised
from keras_dbn.tasks.unsupervised import true_anomalies
from keras_dbn.training import Rows


def sample(y, training_y=None, **outputs):
    return Sample(Rows(np.ones((len(y), 1), np.float32)), outputs, y, training_y)


def test_a_label_that_only_test_rows_have_is_a_mistake_and_gets_its_own_figures():
    y = np.array(["a", "b", "new", "new", None], object)
    fitted = SimpleNamespace(targets=Classes.fit(y[:2]))
    test = sample(y, probabilities=np.eye(2)[[0, 1, 1, 1, 0]])
    table = Classify().per_class(fitted, test)[["label", "recall", "rows"]]
    assert table.to_numpy().tolist() == [["a", 1, 1], ["b", 1, 1], ["new", 0, 2]]
    assert Classify().measures(fitted, test)["accuracy"] == 0.5


def test_a_regressor_and_its_baselines_are_measured_in_the_targets_units():
    y = np.array([10.0, 30, np.nan])
    fitted = SimpleNamespace(targets=Quantities.fit(y))
    test = sample(y, value=np.array([13.0, 26, 0]))
    expected = {"rmse": 12.5**0.5, "mae": 3.5, "r2": 0.875}
    assert Regress().measures(fitted, test) == pytest.approx(expected)
    known = np.float32([[0], [1]]), fitted.targets.encode([10.0, 50])
    assert Regress().baselines(fitted, *known, test)["trivial"]["mae"] == 10


def test_a_linear_model_gives_no_share_to_a_class_that_it_has_not_seen():
    x, y = np.float32([[-2], [-1], [1], [2]]), np.array([0, 0, 2, 2])
    outputs = Classify().simple_outputs(Classes(np.arange(3)), x, y, Rows(x))
    assert outputs["trivial"][0].tolist() == [0.5, 0, 0.5]
    assert outputs["linear"].argmax(axis=1).tolist() == y.tolist()
    assert outputs["linear"][:, 1].max() < 1e-9


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["bad"] * 4, {"detection_rate": 0.75}),
        (
            ["good", "good", None, "bad"],
            {"roc_auc": 1, "false_alarm_rate": 0.5, "detection_rate": 1},
        ),
        (["good"] * 4, {"false_alarm_rate": 0.75}),
    ],
)
def test_alarms_are_measured_as_far_as_the_labels_allow(labels, expected):
    outputs = {"anomaly_score": np.arange(4.0), "is_anomaly": np.arange(4) > 0}
    test = sample(np.array(labels, object), np.array(["good"] * 9, object), **outputs)
    fitted = SimpleNamespace(model=lambda rows: rows - 2)
    assert Unsupervised().measures(fitted, test) == expected | {"squared_error": 4}


def test_new_values_of_a_quantity_are_not_anomalies():
    assert true_anomalies(np.arange(50) / 4, np.array([1.0, 1.1])) is None


def class_measures(y, probabilities, training_y):
    fitted = SimpleNamespace(targets=Classes.fit(training_y))
    test = sample(np.array(y), np.array(training_y), probabilities=np.array(probabilities))
    return Classify().measures(fitted, test)


def test_the_measures_of_several_classes_are_scikit_learns():
    random = np.random.default_rng(0)
    y, probabilities = random.choice(3, 50, p=[0.6, 0.3, 0.1]), random.dirichlet([1] * 3, 50)
    found = class_measures(y, probabilities, y)
    expected = {
        "log_loss": metrics.log_loss(y, probabilities),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, probabilities.argmax(axis=1)),
        "pr_auc": metrics.average_precision_score(y, probabilities),
        "roc_auc": metrics.roc_auc_score(y, probabilities, multi_class="ovr"),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("training_y", "area"), [("abb", 1 / 2), ("aab", 11 / 12), ("ab", 11 / 12)]
)
def test_of_two_classes_the_one_that_is_rarer_in_training_is_positive(training_y, area):
    probabilities = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.2, 0.8]]
    assert class_measures([*"babb"], probabilities, [*training_y])["pr_auc"] == pytest.approx(area)


def test_each_new_label_has_no_recall_and_stays_out_of_the_log_loss():
    found = class_measures([*"axy"], [[0.5, 0.5]] * 3, [*"ab"])
    assert (found["balanced_accuracy"], found["log_loss"]) == pytest.approx((1 / 3, np.log(2)))


def test_a_certain_mistake_is_finite_and_one_class_alone_has_no_area():
    found = class_measures([*"aa"], [[0.0, 1], [1, 0]], [*"ab"])
    assert found["log_loss"] == pytest.approx(26 * np.log(2))
    assert found.keys().isdisjoint({"roc_auc", "pr_auc"})


def test_the_neighbours_baseline_measures_from_the_fifth_and_reads_a_gap_as_the_mean():
    # Four known rows lie at 10, which is one too few to make a row there look normal.
    known = np.float32([0] * 16 + [10] * 4)[:, None]
    rows = Rows(np.float32([[10], [np.nan], [1], [-20]]))
    test = Sample(rows, {}, np.array(["bad", "good", "good", ""], object), np.array(["good"] * 20))
    fitted = SimpleNamespace(dbn=SimpleNamespace(rbms=[SimpleNamespace(units=3)]))
    assert Unsupervised().baselines(fitted, known, None, test)["neighbours"] == {"roc_auc": 1}
