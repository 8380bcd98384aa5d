import base64
import html
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from keras_dbn.figures import write_figures
from keras_dbn.figures.legends import drawable
from keras_dbn.runs.report import write_report
from keras_dbn.runs.results import Results

pytestmark = pytest.mark.filterwarnings("error")

NO_FONT_HAS_THIS = "\u0378"


def results(task="classify", **given):
    return Results(
        **{"name": "plants", "task": task, "metrics": {}, "history": pd.DataFrame()} | given
    )


def noise(*shape):
    return np.random.default_rng(0).random(shape)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def results(page):
    """Returns the results table as {model: cells}, with a star on each cell marked best."""
    body = re.search(r'id="results".*?<tbody>(.*?)</tbody>', page, re.DOTALL)[1]
    return {
        re.search("<th.*?>(.*?)</th>", row)[1]: [
            html.unescape(text).replace("\N{EN DASH}", "") + "*" * ("best" in attributes)
            for attributes, text in re.findall("<td(.*?)>(.*?)</td>", row)
        ]
        for row in body.split("</tr>")[:-1]
    }


@pytest.fixture
def page(tmp_path):
    return lambda *task, **given: write_report(results(*task, **given), tmp_path).read_text("utf8")


@pytest.fixture
def plates(tmp_path, caplog):
    def draw(*task, **given):
        written = write_figures(results(*task, **given), tmp_path)
        assert not [record for record in caplog.records if record.name.endswith("font_manager")]
        return {plate.name: plate for plate in written.values()}

    return draw


def test_the_page_embeds_every_figure_and_needs_nothing_else(page, tmp_path):
    images = noise(3, 8, 8, 1)
    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 30}):
        settings = matplotlib.rcParams.copy()
        text = page(
            "autoencode",
            features=noise(12, 5),
            **dict.fromkeys(["filters", "inputs", "reconstructions", "samples"], images),
        )
        assert matplotlib.rcParams.copy() == settings
    names = ["feature_map", "filters", "reconstructions", "samples"]
    files = [tmp_path / "figures" / f"{name}.png" for name in names]
    assert sorted((tmp_path / "figures").iterdir()) == files
    assert re.findall('(?:src|href)="(.*?)"', text) == [
        f"data:image/png;base64,{base64.b64encode(file.read_bytes()).decode()}" for file in files
    ]
    with Image.open(files[0]) as image:
        assert image.info["dpi"] == pytest.approx((200, 200), abs=0.1)


def test_the_best_is_marked_whichever_model_it_is(page):
    metrics = {"test_rmse": 2.0, "test_mae": 1.0, "test_r2": 0.5}
    metrics |= {"baseline_linear_rmse": 1.5, "baseline_linear_mae": 1.0, "baseline_linear_r2": 0.4}
    metrics |= {"baseline_trivial_rmse": 3.0, "baseline_trivial_r2": float("nan")}
    history = pd.DataFrame({"stage": ["layer_1"], "epoch": [1], "loss": [0.1]})
    assert results(page("regress", metrics=metrics, history=history)) == {
        "Deep belief network": ["2.000", "1.000*", "0.5000*"],
        "Ridge regression": ["1.500*", "1.000*", "0.4000"],
        "Always the mean": ["3.000", "", ""],
    }


def test_each_baseline_lands_beside_its_own_measure(page):
    metrics = {"test_rmse": 0.9, "test_like_error": 0.25, "precision_at_10": 0.2}
    metrics |= {"baseline_always_like_like_error": 0.3, "baseline_popularity_precision_at_10": 0.4}
    metrics |= {"baseline_item_mean_precision_at_10": 0.1}
    assert results(page("recommend", metrics=metrics)) == {
        "RBM recommender": ["0.9000", "0.2500*", "0.2000"],
        "Most popular items": ["", "", "0.4000*"],
        "Always “like”": ["", "0.3000", ""],
        "Item mean": ["", "", "0.1000"],
    }


def test_a_narrow_win_gets_the_digits_that_show_it(page):
    table = results(page(metrics={"test_accuracy": 0.98761, "baseline_linear_accuracy": 0.98764}))
    assert list(table.values()) == [["0.98761"], ["0.98764*"]]


def test_a_false_alarm_rate_has_no_winner(page):
    metrics = {"test_false_alarm_rate": 0.5, "baseline_linear_false_alarm_rate": 0.1}
    assert list(results(page("unsupervised", metrics=metrics)).values()) == [["0.5000"], ["0.1000"]]


@pytest.mark.parametrize(
    ("scratch", "verdict"), [(8, "Ahead of"), (9, "Level with"), (10, "Behind")]
)
def test_the_page_says_whether_pretraining_helped(page, scratch, verdict):
    text = page(metrics={"test_accuracy": 0.9, "baseline_scratch_accuracy": scratch / 10})
    assert f"{verdict} the same network without pretraining: 0.9000 against" in text


def test_metrics_outside_the_comparison_are_still_shown(page):
    text = page(metrics={"reconstruction_error": [0.5, 0.25], "baseline_relu_seconds": 12.0})
    assert "reconstruction_error</code></th><td>0.5000 · 0.2500<" in text
    assert "baseline_relu_seconds</code></th><td>12.00<" in text


def test_a_users_text_stays_text_on_the_page(page):
    markup = '<script src="x">{{ 1 }}</script>'
    labels = np.array([markup, "猫"])
    per_class = pd.DataFrame({"label": labels, "precision": 1, "recall": 1, "f1": 1, "rows": 1})
    text = page(
        name=markup,
        notes=[markup],
        flags=markup,
        truth=labels,
        predicted=labels,
        per_class=per_class,
    )
    assert "<script" not in text
    # The title, the heading, the note, the caption's key, the class's row and the flags.
    assert html.unescape(text).count(markup) == 6
    assert ">猫<" in text


def test_a_users_text_stays_text_in_figures(plates):
    labels = np.array(["$\\nonsense{$", "<b>", "_under", "кот", "の"])
    drawn = plates(truth=labels, predicted=labels, features=noise(5, 2))
    legend = drawn["feature_map"].figure.axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list(labels)
    assert ticks(drawn["confusion_matrix"].figure.axes[0].yaxis) == list(labels)


def test_labels_that_cannot_be_drawn_whole_are_keyed_in_the_caption():
    alike = [f"{'a' * 20}{middle}{'z' * 20}" for middle in "12"]
    labels = drawable(["plain", NO_FONT_HAS_THIS, *alike, "x" * 30])
    assert labels.texts == ["plain", "#2", "#3", "#4", f"{'x' * 12}…{'x' * 11}"]
    assert f"#4 is “{alike[1]}”" in labels.key
    assert "plain" not in labels.key


def test_long_labels_are_not_cut_off(plates, tmp_path):
    labels = np.array(["W" * 90, "M" * 90])
    for name in plates(truth=labels, predicted=labels, features=noise(2, 3)):
        with Image.open(tmp_path / f"{name}.png") as image:
            pixels = np.asarray(image)
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255


@pytest.mark.parametrize(
    ("labels", "names"),
    [(np.array([2, 7, 10]), ["2", "7", "10"]), (np.eye(3), ["0", "1", "2"])],
    ids=["ids", "one-hot"],
)
def test_the_confusion_matrix_has_a_row_for_each_true_class(plates, labels, names):
    drawn = plates(truth=labels[[0, 0, 0, 0, 2]], predicted=labels[[0, 0, 0, 1, 0]])
    axes = drawn["confusion_matrix"].figure.axes[0]
    assert ticks(axes.yaxis) == names
    assert axes.images[0].get_array().tolist() == [[0.75, 0.25, 0], [0, 0, 0], [1, 0, 0]]
    counts = {text.get_position(): text.get_text() for text in axes.texts}
    assert counts == {(1, 1): "3", (2, 1): "1", (1, 3): "1"}


def test_two_hundred_classes_show_their_commonest_mistakes(plates):
    truth, predicted = np.r_[:200, 3, 150, 150], np.r_[:200, 4, 9, 9]
    drawn = plates(truth=truth, predicted=predicted, features=noise(203, 4))
    assert ticks(drawn["commonest_mistakes"].figure.axes[0].yaxis) == ["150 → 9", "3 → 4"]
    assert len(drawn["feature_map"].figure.axes[0].get_legend().get_texts()) == 11


def test_each_target_has_residuals_in_its_own_units(plates):
    truth = np.array([[1.0, 100], [2, 300]])
    predicted = truth - np.array([0.5, -10])
    drawn = plates("regress", truth=truth, predicted=predicted, target_names=["kg", "$x$"])
    axes = drawn["residuals"].figure.axes[3]
    assert axes.get_xlabel() == "Predicted $x$"
    assert sorted(axes.collections[0].get_offsets().tolist()) == [[110, -10], [310, -10]]


def test_ratings_are_grouped_by_their_held_out_value(plates):
    drawn = plates("recommend", truth=np.array([0.5, 4, 4]), predicted=np.array([1, 3, 4]))
    assert ticks(drawn["residuals"].figure.axes[0].xaxis) == ["0.5", "4"]


def test_likes_are_shown_as_probabilities(plates):
    ratings, chances = np.array([1, 4, 4]), np.array([0.1, 0.7, 0.9])
    drawn = plates("recommend", truth=ratings, predicted=chances, like_threshold=3)
    assert drawn["likes"].figure.axes[0].get_ylabel() == "Predicted probability of a like"
    assert "residuals" not in drawn


@pytest.mark.parametrize(
    ("task", "loss", "label"),
    [
        ("classify", "mean_squared_error", "Squared error\n(per output)"),
        ("autoencode", "binary_crossentropy", "Cross-entropy\n(nats per input)"),
    ],
)
def test_the_fine_tuning_axis_names_the_loss_that_was_used(plates, task, loss, label):
    history = pd.DataFrame({"stage": ["finetune_all_rows"], "epoch": [1], "loss": [0.1]})
    (axes,) = plates(task, loss=loss, history=history)["finetuning_curves"].figure.axes
    assert (axes.get_title("left"), axes.get_ylabel()) == ("Fine-tuning, all rows", label)


def test_each_stage_has_curves_for_only_the_measures_it_logged(plates):
    history = pd.DataFrame(
        [
            {"stage": "layer_1", "epoch": 1, "loss": 0.3, "val_loss": 0.4},
            {"stage": "layer_1", "epoch": 2, "loss": 0.2, "val_loss": 0.35},
            {"stage": "layer_2", "epoch": 1, "loss": 0.1},
            {"stage": "finetune", "epoch": 1, "loss": 0.7, "accuracy": 0.9},
        ]
    )
    curves = [
        (axes.get_title("left"), [list(line.get_ydata()) for line in axes.lines])
        for plate in plates(history=history).values()
        for axes in plate.figure.axes
    ]
    assert curves == [
        ("Layer 1", [[0.3, 0.2], [0.4, 0.35]]),
        ("Layer 2", [[0.1]]),
        ("Fine-tuning", [[0.7]]),
        ("Fine-tuning", [[0.9]]),
    ]


@pytest.mark.parametrize(
    ("features", "label"),
    [
        (noise(4, 1), "Top feature (activation)"),
        (np.ones((4, 3)), "Principal component 1 (0% of variance)"),
        (
            np.array([[3, 0, 5], [-3, 0, 5], [0, 1, 5], [0, -1, 5]]),
            "Principal component 1 (90% of variance)",
        ),
    ],
)
def test_the_feature_map_says_what_its_axes_are(plates, features, label):
    drawn = plates("regress", features=features, truth=noise(4))
    assert drawn["feature_map"].figure.axes[0].get_xlabel() == label


def test_a_wild_anomaly_score_is_counted_without_squashing_the_rest(plates):
    scores = np.r_[np.arange(10.0), 4.5, np.inf]
    drawn = plates(
        "unsupervised",
        anomaly_scores=scores,
        anomaly_threshold=8.5,
        is_true_anomaly=np.arange(12) >= 10,
    )
    histogram, roc = drawn["anomaly_scores"].figure.axes
    anomalous = histogram.patches[1].get_data()
    assert anomalous.values[-1] == 0.5
    assert anomalous.edges[-1] < 100
    assert roc.texts[0].get_text() == "ROC area 0.750"
    assert roc.lines[-1].get_xydata().tolist() == [[0.1, 0.5]]


def test_equal_scores_without_labels_give_a_histogram_alone(plates):
    drawn = plates("unsupervised", anomaly_scores=np.ones(12))
    (histogram,) = drawn["anomaly_scores"].figure.axes
    assert histogram.patches[0].get_data().values.sum() == 1
