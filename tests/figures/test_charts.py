import ast
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from keras_dbn import figures
from keras_dbn.figures.legends import drawable

pytestmark = pytest.mark.filterwarnings("error")

NO_FONT_HAS_THIS = "\u0378"


def noise(*shape):
    return np.random.default_rng(0).random(shape)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def first_axes(chart):
    return chart.figure.axes[0]


@pytest.fixture
def draw(tmp_path, caplog):
    """Writes what a function of the package makes, and gives it back."""

    def written(function, *arguments, **keywords):
        made = []

        def charts():
            made.append(function(*arguments, **keywords))
            yield from made[0] if isinstance(made[0], list) else made

        figures.write_charts(charts(), tmp_path)
        assert not [record for record in caplog.records if record.name.endswith("font_manager")]
        return made[0]

    return written


def test_figures_import_nothing_from_the_parts_above_them():
    sources = [path.read_bytes() for path in Path(figures.__file__).parent.glob("*.py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    parts = {module.split(".")[1] for module in modules if module.startswith("keras_dbn.")}
    assert "figures" in parts
    assert parts.isdisjoint({"runs", "pipeline", "tasks"})


def test_charts_are_written_in_order_and_in_their_own_style(tmp_path):
    images = noise(3, 8, 8, 1)

    def charts():
        yield figures.sample_chart(images)
        yield figures.feature_chart(noise(12, 5))
        yield figures.filter_chart(images)

    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 30}):
        settings = matplotlib.rcParams.copy()
        written = figures.write_charts(charts(), tmp_path / "new")
        assert matplotlib.rcParams.copy() == settings
    assert [path.name for path in written] == ["samples.png", "feature_map.png", "filters.png"]
    for path in written:
        with Image.open(path) as image:
            assert image.info["dpi"] == pytest.approx((figures.DOTS_PER_INCH,) * 2, abs=0.1)


def test_an_image_is_on_the_left_of_its_reconstruction(draw):
    black = np.zeros((1, 8, 8, 1))
    chart = draw(figures.reconstruction_chart, black, black + 0.5, "the autoencoder")
    grid = first_axes(chart).images[0].get_array()
    row = grid[len(grid) // 2, :, 0]
    assert row[len(row) // 4] == 0 < row[3 * len(row) // 4]
    assert "as the autoencoder rebuilds it" in chart.caption


def test_a_users_text_stays_text_in_figures(draw):
    labels = np.array(["$\\nonsense{$", "<b>", "_under", "кот", "の"])
    legend = first_axes(draw(figures.feature_chart, noise(5, 2), classes=labels)).get_legend()
    (matrix,) = draw(figures.confusion_charts, labels, labels)
    assert [text.get_text() for text in legend.get_texts()] == list(labels)
    assert ticks(first_axes(matrix).yaxis) == list(labels)


def test_labels_that_cannot_be_drawn_whole_are_keyed_in_the_caption():
    alike = [f"{'a' * 20}{middle}{'z' * 20}" for middle in "12"]
    labels = drawable(["plain", NO_FONT_HAS_THIS, *alike, "x" * 30])
    assert labels.texts == ["plain", "#2", "#3", "#4", f"{'x' * 12}…{'x' * 11}"]
    assert f"#4 is “{alike[1]}”" in labels.key
    assert "plain" not in labels.key


def test_long_labels_are_not_cut_off(draw, tmp_path):
    labels = np.array(["W" * 90, "M" * 90])
    draw(figures.confusion_charts, labels, labels)
    draw(figures.feature_chart, noise(2, 3), classes=labels)
    for name in ("confusion_matrix", "feature_map"):
        with Image.open(tmp_path / f"{name}.png") as image:
            pixels = np.asarray(image)
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255


@pytest.mark.parametrize(
    ("labels", "names"),
    [(np.array([2, 7, 10]), ["2", "7", "10"]), (np.eye(3), ["0", "1", "2"])],
    ids=["ids", "one-hot"],
)
def test_the_confusion_matrix_has_a_row_for_each_true_class(draw, labels, names):
    (matrix,) = draw(figures.confusion_charts, labels[[0, 0, 0, 0, 2]], labels[[0, 0, 0, 1, 0]])
    axes = first_axes(matrix)
    assert ticks(axes.yaxis) == names
    assert axes.images[0].get_array().tolist() == [[0.75, 0.25, 0], [0, 0, 0], [1, 0, 0]]
    counts = {text.get_position(): text.get_text() for text in axes.texts}
    assert counts == {(1, 1): "3", (2, 1): "1", (1, 3): "1"}


def test_two_hundred_classes_show_their_commonest_mistakes(draw):
    truth, predicted = np.r_[:200, 3, 150, 150], np.r_[:200, 4, 9, 9]
    _, mistakes = draw(figures.confusion_charts, truth, predicted)
    assert ticks(first_axes(mistakes).yaxis) == ["150 → 9", "3 → 4"]


def test_the_feature_map_names_only_the_commonest_classes(draw):
    chart = draw(figures.feature_chart, noise(202, 4), classes=np.r_[:200, 150, 150])
    names = [text.get_text() for text in first_axes(chart).get_legend().get_texts()]
    assert names == [*"012345678", "150", "(other rows)"]


def test_each_point_of_the_feature_map_has_its_own_rows_colour(draw):
    features = np.arange(20).reshape(10, 2)
    chart = draw(figures.feature_chart, features, values=features[:, 0], name="kg")
    (dots,) = first_axes(chart).collections
    assert dots.get_array().tolist() == dots.get_offsets()[:, 0].tolist()
    assert dots.colorbar.ax.get_ylabel() == "True kg"
    chart = draw(figures.feature_chart, features, classes=np.eye(2)[[0] * 8 + [1] * 2])
    assert sorted(first_axes(chart).collections[1].get_offsets()[:, 0]) == [16, 18]


def test_each_target_has_residuals_in_its_own_units(draw):
    truth = np.array([[1.0, 100], [2, 300]])
    predicted = truth - np.array([0.5, -10])
    axes = draw(figures.residual_chart, truth, predicted, ["kg", "$x$"]).figure.axes[3]
    assert axes.get_xlabel() == "Predicted $x$"
    assert sorted(axes.collections[0].get_offsets().tolist()) == [[110, -10], [310, -10]]


def test_ratings_are_grouped_by_their_held_out_value(draw):
    chart = draw(figures.rating_chart, np.array([0.5, 4, 4]), np.array([1, 3, 4]))
    assert ticks(first_axes(chart).xaxis) == ["0.5", "4"]


def test_a_rating_that_is_predicted_too_low_has_a_positive_residual(draw):
    _, residuals = draw(figures.rating_chart, np.array([4, 5]), np.array([3, 3])).figure.axes
    assert residuals.patches[0].get_x() == pytest.approx(1)


def test_ratings_of_many_levels_are_points_or_else_two_boxes_of_likes(draw):
    ratings = np.arange(13)
    assert first_axes(draw(figures.rating_chart, ratings, ratings)).get_xlabel() == "True rating"
    likes = first_axes(draw(figures.rating_chart, ratings, ratings / 12, like_threshold=12))
    assert ticks(likes.xaxis) == ["0", "1"]


def test_likes_are_shown_as_probabilities(draw):
    ratings, chances = np.array([1, 4, 4]), np.array([0.1, 0.7, 0.9])
    chart = draw(figures.rating_chart, ratings, chances, like_threshold=3)
    assert chart.name == "likes"
    assert first_axes(chart).get_ylabel() == "Predicted probability of a like"


@pytest.mark.parametrize(
    ("loss", "each", "label"),
    [
        ("mean_squared_error", "output", "Squared error\n(per output)"),
        ("binary_crossentropy", "input", "Cross-entropy\n(nats per input)"),
        (None, "output", "Loss"),
    ],
)
def test_the_fine_tuning_axis_names_the_loss_that_was_used(draw, loss, each, label):
    history = pd.DataFrame({"stage": ["finetune"], "epoch": [1], "loss": [0.1]})
    (axes,) = draw(figures.finetuning_curves, history, loss, each).figure.axes
    assert (axes.get_title("left"), axes.get_ylabel()) == ("Fine-tuning", label)


def test_each_stage_has_curves_for_only_the_measures_it_logged(draw):
    history = pd.DataFrame(
        [
            {"stage": "layer_1", "epoch": 1, "loss": 0.3, "val_loss": 0.4},
            {"stage": "layer_1", "epoch": 2, "loss": 0.2, "val_loss": 0.35},
            {"stage": "layer_2", "epoch": 1, "loss": 0.1},
            {"stage": "finetune", "epoch": 1, "loss": 0.7, "accuracy": 0.9},
        ]
    )
    rbms = draw(figures.rbm_curves, history[:3])
    network = draw(figures.finetuning_curves, history[3:], None, "output")
    curves = [
        (axes.get_title("left"), [list(line.get_ydata()) for line in axes.lines])
        for chart in (rbms, network)
        for axes in chart.figure.axes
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
def test_the_feature_map_says_what_its_axes_are(draw, features, label):
    assert first_axes(draw(figures.feature_chart, features)).get_xlabel() == label


def test_a_wild_anomaly_score_is_counted_without_squashing_the_rest(draw):
    scores = np.r_[np.arange(10.0), 4.5, np.inf]
    histogram, roc = draw(figures.anomaly_chart, scores, 8.5, np.arange(12) >= 10).figure.axes
    anomalous = histogram.patches[1].get_data()
    assert anomalous.values[-1] == 0.5
    assert anomalous.edges[-1] < 100
    assert histogram.get_xlabel() == "Anomaly score (last bar: and above)"
    assert roc.texts[0].get_text() == "ROC area 0.750"
    assert roc.lines[-1].get_xydata().tolist() == [[0.1, 0.5]]


def test_equal_scores_without_labels_give_a_histogram_alone(draw):
    (histogram,) = draw(figures.anomaly_chart, np.ones(12), 1.0).figure.axes
    assert histogram.patches[0].get_data().values.sum() == 1


def test_the_histogram_reaches_past_a_threshold_far_above_the_ordinary_scores(draw):
    (histogram,) = draw(figures.anomaly_chart, np.r_[np.zeros(9), 500], 100.0).figure.axes
    assert histogram.patches[0].get_data().edges[-1] == 125


def probability_charts(*arguments):
    return list(figures.probability_charts(*arguments))


def test_probabilities_are_drawn_for_the_class_that_is_shown(draw):
    rare = np.repeat([0.1, 0.9], [80, 20])
    truth = np.repeat([0, 1, 0, 1], [8, 72, 10, 10])
    classes = np.array(["ill", "well"])
    roc, recall, calibration = draw(probability_charts, truth, np.c_[rare, 1 - rare], classes, [0])
    assert first_axes(roc).lines[0].get_xydata().tolist() == [[0, 0], [10 / 82, 10 / 18], [1, 1]]
    assert [10 / 18, 0.5] in first_axes(recall).lines[0].get_xydata().tolist()
    dots = first_axes(calibration).collections[-1].get_offsets()
    np.testing.assert_allclose(dots, [[0.1, 0.1], [0.9, 0.5]])
    assert "“ill”" in roc.caption


def test_only_the_commonest_of_many_classes_get_curves(draw):
    truth = np.repeat(np.arange(12), np.arange(1, 13))
    roc, *_ = draw(probability_charts, truth, np.full((78, 12), 1 / 12), np.arange(12), range(12))
    legend = [text.get_text() for text in first_axes(roc).get_legend().get_texts()]
    assert legend == [f"{each} (0.500)" for each in range(2, 12)]


def test_a_pdf_has_no_type_3_fonts(tmp_path):
    table = pd.DataFrame({"column": ["Größe", "$a$"], "importance": [1, -0.1], "spread": 0.1})
    charts = (figures.importance_chart(table, "RMSE") for _ in range(1))
    (path,) = figures.write_charts(charts, tmp_path, "pdf")
    assert path.name == "importance.pdf"
    assert b"/FontFile2" in path.read_bytes() and b"/Type3" not in path.read_bytes()
