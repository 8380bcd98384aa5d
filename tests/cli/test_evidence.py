"""Folds, boosted trees, importances and the figures' format, from one command."""

import shutil

import cli_data
import numpy as np
import pandas as pd
import pytest
from cli_runs import BRIEF, call, train
from sklearn import metrics

from keras_dbn import pipeline
from keras_dbn.runs import job

FOLDS = f"--target=species {BRIEF} --finetune_epochs=3 --folds=2"


@pytest.fixture(scope="module")
def folded(files, tmp_path_factory):
    """A run with folds and SVG figures, and what each of its trainings was given and made."""
    fits, fit = [], pipeline.fit

    def recorded(problem, *more):
        fits.append((problem, fit(problem, *more)))
        return fits[-1][1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "fit", recorded)
        place, flags = tmp_path_factory.mktemp("folded"), f"{FOLDS} --figure_format=svg"
        return train(place, files / "plants.csv", flags, report=True), fits


def test_the_folds_figures_are_those_of_models_that_never_saw_their_rows(folded):
    run, ((whole, _), *folds) = folded
    assert set(whole.train).isdisjoint(run.table("test_predictions")["row"])
    assert sorted(np.concatenate([each.train for each, _ in folds])) == whole.train.tolist()
    table, losses = cli_data.plants(), []
    for problem, outcome in folds:
        assert problem.encoder.get_config() != whole.encoder.get_config()
        held = table.iloc[np.setdiff1d(whole.train, problem.train)]
        losses.append(metrics.log_loss(held["species"], outcome.fitted.predict_proba(held)))
    assert run.metrics["cv_log_loss_mean"] == pytest.approx(np.mean(losses), rel=1e-4)
    assert run.metrics["cv_log_loss_std"] == pytest.approx(np.std(losses, ddof=1), rel=1e-3)


def test_the_folds_are_shown_as_they_train_and_afterwards(folded):
    run, _ = folded
    assert "Fold 2 of 2, Fine-tuning: epoch 3/3" in run.out
    assert f"{run.metrics['cv_log_loss_mean']:.5g}" in run.out.partition("\ncv_log_loss ")[2]
    assert 'id="folds"' in (run.folder / "report.html").read_text("utf-8")


def test_a_resumed_run_trains_only_the_folds_that_are_left(folded, monkeypatch):
    run, _ = folded
    monkeypatch.setattr(job, "write_report", lambda *_: None)
    shutil.copytree(run.folder, "run", ignore=shutil.ignore_patterns("metrics.json", "fold_2*"))
    result = call(*run.words, "--run_dir=run", "--export_dir=exports")
    assert [line[:11] for line in result.out.splitlines() if "took" in line] == ["Fold 2 of 2"]
    resumed = pd.read_json("run/metrics.json", typ="series", precise_float=True)
    assert resumed["cv_log_loss_std"] == run.metrics["cv_log_loss_std"]


def test_another_figure_format_leaves_the_pictures_in_the_report(folded):
    run, _ = folded
    figures, page = [*run.folder.glob("figures/*")], (run.folder / "report.html").read_text("utf-8")
    assert all(path.suffix == ".svg" and b"<svg" in path.read_bytes() for path in figures)
    assert page.count('src="data:image/png;base64,iVBOR') == len(figures) > 4


def test_a_fold_that_cannot_be_trained_is_named_and_the_others_count(tmp_path):
    table = cli_data.plants(120)[["Größe", "species"]]
    table.loc[:29, "species"] = "fern"
    table.to_csv("t.csv", index=False)
    flags = f"{FOLDS} --folds=3 --split=ordered --test_fraction=0 --finetune_epochs=1"
    run = train(tmp_path, "t.csv", flags)
    assert "Warning: Cross-validation leaves out fold 1. The labels hold only one class" in run.out
    assert run.metrics["cv_folds"] == 2
    assert not (run.folder / "importance.csv").exists()


def test_folds_that_the_groups_do_not_allow_are_refused_before_training(tmp_path):
    cli_data.plants().assign(farm=np.arange(240) % 2).to_csv("t.csv", index=False)
    run = train(tmp_path, "t.csv", f"{FOLDS} --group_column=farm", status=1)
    assert "--folds needs two folds or more" in run.err
    assert not run.folder.exists()


def test_importance_ranks_the_users_own_columns(shared):
    run = shared("plants")
    table = run.table("importance")
    assert list(table) == ["column", "importance", "spread"]
    assert {*table["column"][:2]} == {"Größe", "fixed acidity"}
    assert table["column"][2:].tolist() == ["colour"]
    assert table["importance"].is_monotonic_decreasing
    assert table["importance"][2] < table["importance"][0] / 10
    assert "The columns that matter most: " in run.out


def test_each_target_has_its_own_rmse(shared):
    run = shared("prices")
    table = run.table("test_predictions")
    expected = [
        metrics.root_mean_squared_error(table[f"truth_{name}"], table[f"value_{name}"])
        for name in ("price", "mass")
    ]
    assert run.metrics["test_rmse_by_target"] == pytest.approx(expected)
    assert run.metrics["baseline_trees_r2"] > 0.8
    assert "RMSE of mass" in (run.folder / "report.html").read_text("utf-8")


def test_a_balanced_model_meets_balanced_baselines_and_is_not_judged_by_accuracy(tmp_path):
    random = np.random.default_rng(0)
    y = random.random(1000) < 0.05
    pd.DataFrame({"x": random.normal(1.5 * y), "y": y}).to_csv("t.csv", index=False)
    run = train(
        tmp_path, "t.csv", f"--target=y {BRIEF} --class_weight=balanced --test_fraction=0.5"
    )
    assert run.metrics["test_accuracy"] < 0.9 < run.metrics["baseline_trivial_accuracy"]
    assert run.metrics["baseline_linear_balanced_accuracy"] > 0.7
    assert "Always the commonest class" not in run.out
