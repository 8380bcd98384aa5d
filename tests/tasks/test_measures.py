from types import SimpleNamespace

import numpy as np
import pytest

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
