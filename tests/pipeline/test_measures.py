import numpy as np

from keras_dbn.encoding import Classes
from keras_dbn.pipeline import measures


def test_a_label_that_only_test_rows_have_gets_its_own_figures():
    y = np.array(["a", "b", "new", "new", None], object)
    table = measures.per_class(Classes.fit(y[:2]), np.eye(2)[[0, 1, 1, 1, 0]], y)
    assert table[["label", "recall", "rows"]].to_numpy().tolist() == [
        ["a", 1, 1],
        ["b", 1, 1],
        ["new", 0, 2],
    ]


def test_a_test_set_of_only_anomalies_has_a_detection_rate_and_no_false_alarms():
    test_y = np.array(["bad"] * 4, object)
    truth = measures.true_anomalies(np.array(["good"] * 9, object), test_y)
    outputs = {"anomaly_score": np.arange(4.0), "is_anomaly": np.arange(4) > 0}
    assert measures.alarms(outputs, truth, test_y) == {"detection_rate": 0.75}


def test_new_values_of_a_quantity_are_not_anomalies():
    assert measures.true_anomalies(np.arange(50) / 4, np.array([1.0, 1.1])) is None
