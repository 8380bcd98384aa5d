import base64
import html
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from keras_dbn import figures
from keras_dbn.runs.report import write_report
from keras_dbn.runs.results import Results
from keras_dbn.tasks import TASKS

pytestmark = pytest.mark.filterwarnings("error")


def findings(task="classify", **given):
    return Results(
        **{"name": "plants", "task": TASKS[task], "metrics": {}, "history": pd.DataFrame()} | given
    )


def noise(*shape):
    return np.random.default_rng(0).random(shape)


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
    return lambda *task, **given: write_report(findings(*task, **given), tmp_path).read_text("utf8")


def test_the_page_embeds_every_figure_and_needs_nothing_else(page, tmp_path):
    def charts():
        yield figures.feature_chart(noise(12, 5))
        yield figures.filter_chart(noise(3, 8, 8, 1))

    with matplotlib.rc_context({"text.usetex": True, "savefig.dpi": 30}):
        settings = matplotlib.rcParams.copy()
        text = page("autoencode", charts=charts())
        assert matplotlib.rcParams.copy() == settings
    names = ["feature_map", "filters"]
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


@pytest.mark.parametrize(
    ("trivial", "linear", "warning"),
    [
        (0.5, 0.8, None),
        (0.5, 0.9, "behind the baseline “Logistic regression”: 0.8000 against 0.9000"),
        (0.8, 0.7, "no better than the baseline “Always the commonest class”"),
    ],
)
def test_the_page_warns_of_a_baseline_that_is_not_beaten(page, trivial, linear, warning):
    metrics = {"baseline_trivial_accuracy": trivial, "baseline_linear_accuracy": linear}
    text = page(metrics=metrics | {"test_accuracy": 0.8, "baseline_scratch_accuracy": 1.0})
    assert text.count('class="card warning"') == bool(warning)
    assert (warning or "") in text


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
        warnings=[markup],
        charts=figures.confusion_charts(labels, labels),
        per_class=per_class,
        importance=pd.DataFrame({"column": [markup], "importance": 0.0, "spread": 0.0}),
        metrics={"test_rmse_by_target": [1.0, 2.0]},
        target_names=[markup, "b"],
    )
    assert "<script" not in text
    # The title, heading, note, warning, caption's key, class's row, flags and column, and
    # the target's headline and results.
    assert html.unescape(text).count(markup) == 10
    assert ">猫<" in text


def test_a_measure_whose_name_ends_in_anothers_makes_no_new_rival(page):
    metrics = {"test_accuracy": 0.9, "test_balanced_accuracy": 0.7}
    metrics |= {"baseline_linear_accuracy": 0.8, "baseline_linear_balanced_accuracy": 0.6}
    assert results(page(metrics=metrics))["Logistic regression"] == ["0.8000", "0.6000"]
    assert len(results(page(metrics=metrics))) == 2


@pytest.mark.parametrize(("relu", "count"), [(0.8, 0), (0.7, 1)])
def test_a_relu_network_is_shown_only_if_it_is_another_network(page, relu, count):
    metrics = {"test_accuracy": 0.9, "baseline_scratch_accuracy": 0.8}
    text = page(metrics=metrics | {"baseline_relu_accuracy": relu})
    assert text.count("a ReLU network without") == count == len(results(text)) - 2
    assert "baseline_relu" not in text


def test_being_behind_the_trees_is_told_without_a_warning(page):
    metrics = {"test_accuracy": 0.8, "test_log_loss": 0.3}
    metrics |= {"baseline_trees_accuracy": 0.9, "baseline_trees_log_loss": 0.4}
    text = page(metrics=metrics)
    assert "Boosted trees are ahead of the model on 1 of 2 measures: Accuracy." in text
    assert 'class="card warning"' not in text
