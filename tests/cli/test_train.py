import json
from pathlib import Path

import cli_data
import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from cli_runs import BRIEF, SHARED, SMALL, call, train, weights

import keras_dbn as kd
from keras_dbn import pipeline

TUTORIAL = Path(__file__).parents[2] / "recipes" / "mnist_tutorial.flags"
EVERY_RUN = {"flags.txt", "metrics.json", "history.csv", "test_predictions.csv", "report.html"}
EVERY_RUN |= {"figures", "logs", "checkpoints", "run.json", ".lock"}
NETWORK = {"dbn.keras", "model.keras", "model.json", "split.json", "seen_rows.npz"}
CLASSES = "train_accuracy test_accuracy test_macro_f1 test_roc_auc baseline_trivial_accuracy"
LAYERS = "reconstruction_error sampled_reconstruction_error pretrain_seconds"
RANKING = "precision_at_10 recall_at_10 ndcg_at_10 baseline_popularity_precision_at_10"
NETWORK_CURVES = "feature_map rbm_curves finetuning_curves"
CLASS_CURVES = f"confusion_matrix roc precision_recall calibration {NETWORK_CURVES}"
EXPECTED = {  # Some of the metrics, and all the figures.
    "pixels": (f"{CLASSES} {LAYERS}", f"{CLASS_CURVES} filters reconstructions"),
    "plants": (f"{CLASSES} baseline_linear_accuracy", f"{CLASS_CURVES} importance"),
    "prices": (
        "test_rmse test_mae test_r2 baseline_linear_r2",
        f"residuals importance {NETWORK_CURVES}",
    ),
    "autoencoder": ("test_squared_error", f"{NETWORK_CURVES} filters reconstructions"),
    "digit_model": (
        f"test_roc_auc baseline_neighbours_roc_auc test_false_alarm_rate {LAYERS}",
        "anomaly_scores feature_map rbm_curves filters reconstructions samples",
    ),
    "plant_model": (
        "test_log_likelihood test_log_likelihood_reverse",
        "anomaly_scores feature_map rbm_curves drawn_columns",
    ),
    "ratings": (f"test_rmse test_mae {RANKING}", "residuals rbm_curves"),
    "likes": (f"test_like_error {RANKING}", "likes rbm_curves"),
}


@pytest.mark.parametrize("name", SHARED)
def test_each_task_writes_its_run_folder_and_export(shared, name):
    run, (keys, figures) = shared(name), EXPECTED[name]
    models = {"recommender.npz"} if name in ("ratings", "likes") else NETWORK
    if name == "plant_model":
        jobs = ("density", "filling", "smoothing", "drawing")
        models = models | {f"{job}_machine.keras" for job in jobs}
    tables = {"importance.csv"} if name in ("plants", "prices") else set()
    assert {path.name for path in run.folder.iterdir()} | {".lock"} == EVERY_RUN | models | tables
    assert {path.stem for path in run.folder.glob("figures/*")} == set(figures.split())
    assert {*keys.split(), "total_seconds"} <= run.metrics.keys()
    assert all(np.isfinite(value).all() for value in run.metrics.values())
    assert [path.name for path in run.exports.iterdir()] == ["1"]
    assert run.err == ""


def test_the_test_figures_are_those_of_the_predictions(shared):
    run, (_, y) = shared("pixels"), cli_data.pixels()
    table = run.table("test_predictions")
    assert list(table) == ["row", "truth", "label", *(f"probability_{n}" for n in (1, 3, 7))]
    assert table["truth"].tolist() == y[300:].tolist()
    assert run.metrics["test_accuracy"] == (table["label"] == table["truth"]).mean() > 0.85
    assert len(run.metrics["reconstruction_error"]) == 2
    stages = run.table("history")["stage"].value_counts(sort=False).to_dict()
    assert stages == {"layer_1": 3, "layer_2": 3, "finetune": 12}


def test_a_table_gets_its_own_labels_and_figures_by_class(shared):
    run = shared("plants")
    table = run.table("test_predictions")
    species = cli_data.plants()["species"][table["row"]].replace("@ivy", "'@ivy")
    assert table["truth"].tolist() == species.tolist()
    assert run.metrics["test_accuracy"] > 0.95
    assert run.out.partition("The smallest first:\n")[2].splitlines()[1].split()[0] == "@ivy"


def test_several_targets_are_answered_in_their_own_units(shared):
    table = shared("prices").table("test_predictions")
    for name in ("price", "mass"):
        np.testing.assert_allclose(table[f"value_{name}"], table[f"truth_{name}"], rtol=0.02)


def test_compare_scratch_shows_each_network_once(shared):
    run = shared("prices")
    assert len({run.metrics[f"{who}_rmse"] for who in ("test", "baseline_scratch")}) == 2
    assert run.metrics["baseline_relu_r2"] > 0.8
    assert "(baselines: scratch " in run.out
    assert run.metrics["baseline_relu_r2"] == run.metrics["baseline_scratch_r2"]
    assert ", relu " not in run.out
    assert "Did pretraining help?" in (run.folder / "report.html").read_text()


def test_labels_only_evaluate_an_unsupervised_model(shared):
    run = shared("digit_model")
    assert run.metrics["test_roc_auc"] > 0.7
    assert list(run.table("test_predictions")) == ["row", "truth", "anomaly_score", "is_anomaly"]


def test_a_ratings_file_gets_a_recommender_and_unused_flags_are_named(shared):
    run = shared("ratings")
    assert run.metrics["test_rmse"] < 0.7 * run.metrics["baseline_biases_rmse"]
    assert "Ignored" not in run.out
    assert "--task=recommend has no use for them: --dropout." in shared("likes").out
    result = call("recommend", f"--model={run.exports}", "--user=2", "--top=3")
    printed = [line.split("\t")[1] for line in result.out.splitlines()[1:]]
    assert printed == [str(item) for item in kd.load_run(run.folder).recommend("2", 3)["item"]]


def test_flags_txt_repeats_a_run_and_test_values_change_no_weight(files, tmp_path):
    test = cli_data.plants(40, seed=1)
    test.to_csv("test.csv", index=False)
    flags = f"--target=-1 --test_dataset=test.csv {BRIEF} --pretrain_epochs=1 --seed=3"
    first = train(tmp_path / "first", files / "plants.csv", flags)
    test.assign(Größe=test["Größe"] * 9, colour="blue", species="moss").to_csv("test.csv")
    assert "the data has changed" in call(*first.words).err
    again = train(tmp_path / "again", None, f"--flagfile={first.folder / 'flags.txt'}")
    assert weights(again.folder) == weights(first.folder)
    assert len(again.table("test_predictions")) == 40
    assert again.metrics["test_accuracy"] < 0.9 < first.metrics["test_accuracy"]
    assert sorted(path.name for path in first.exports.iterdir()) == ["1", "2"]


def test_an_image_folder_trains_and_is_tested_on_another_sources_test_split(files, tmp_path):
    x, y = cli_data.pixels()
    names = np.array([f"digit {label}" for label in y])
    np.savez("test.npz", x_train=x[:5], y_train=names[:5], x_test=x[:30], y_test=names[:30])
    run = train(tmp_path, files / "photos", f"{BRIEF} --test_dataset=test.npz --image_size=8")
    assert run.table("test_predictions")["truth"].tolist() == names[:30].tolist()
    assert run.metrics["test_accuracy"] > 0.9


class CliDigits(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {"image": tfds.features.Image(shape=(8, 8, 1)), "label": np.int64}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples(0, 100), "test": self._generate_examples(100, 120)}

    def _generate_examples(self, start, stop):
        x, y = cli_data.pixels()
        yield from ((n, {"image": x[n, ..., None], "label": y[n]}) for n in range(start, stop))


def test_a_tfds_name_trains_in_mixed_precision_with_float32_weights(tmp_path, monkeypatch):
    # TFDS reads TFDS_DATA_DIR only as it is imported.
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", tmp_path / "tfds")
    policies, fit = [], pipeline.stages.finetune_network

    def finetune(problem, dbn, *more):
        policies.append(dbn.rbms[0].dtype_policy.name)
        return fit(problem, dbn, *more)

    monkeypatch.setattr(pipeline.stages, "finetune_network", finetune)
    run = train(tmp_path, "cli_digits", f"{BRIEF} --pretrain_epochs=1 --precision=mixed_bfloat16")
    assert policies == ["mixed_bfloat16"]
    assert "--dataset=cli_digits\n" in (run.folder / "flags.txt").read_text()
    assert len(run.table("test_predictions")) == 20
    assert run.metrics["test_accuracy"] > 0.85
    model = keras.saving.load_model(run.folder / "model.keras")
    assert {weight.dtype for weight in model.weights} == {"float32"}


def test_streamed_data_stays_on_disk_and_is_never_tested_on_what_a_stack_saw(
    files, tmp_path, monkeypatch
):
    kinds, fit = [], pipeline.fit
    monkeypatch.setattr(pipeline, "fit", lambda *a: kinds.append(type(a[0].x)) or fit(*a))
    flags = (
        f"{SMALL} --hidden_units=16,12 --task=autoencode --finetune_epochs=0 --validation_rows=0"
    )
    stack = train(tmp_path / "stack", files / "unsplit.npz", f"{flags} --stream_above_mb=0.01")
    flags = f"{BRIEF.replace('--hidden_units=12', '')} --pretrained={stack.folder} --seed=1"
    tuned = train(tmp_path / "tuned", files / "unsplit.npz", f"{flags} --labeled_rows=200")
    assert kinds == [np.memmap, np.ndarray]
    assert tuned.table("test_predictions")["row"].equals(stack.table("test_predictions")["row"])
    assert tuned.metrics["test_accuracy"] > 0.85
    assert set(tuned.table("history")["stage"]) == {"finetune"}
    kernels = [kd.load_run(run.folder).dbn.rbms[1].kernel.numpy() for run in (stack, tuned)]
    np.testing.assert_array_equal(*kernels)


def test_a_pretrained_stack_keeps_its_scaling_on_other_data(shared, tmp_path):
    earlier = shared("plant_model")
    table = cli_data.plants(100, seed=2)
    table.assign(Größe=table["Größe"] + 10).iloc[:, ::-1].to_csv("more.csv", index=False)
    flags = f"--target=species {BRIEF} --pretrained={earlier.folder} --test_fraction=0"
    flags += " --finetune_epochs=40"
    run = train(tmp_path, "more.csv", flags, report=True)
    schemas = [json.loads((each.folder / "model.json").read_text()) for each in (earlier, run)]
    assert schemas[0]["encoder"] == schemas[1]["encoder"]
    assert run.metrics["train_accuracy"] > 0.9
    assert "\ntrain_accuracy " in run.out


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (
            "pixels.npz",
            f"--flagfile={TUTORIAL} --nosample_positive --hidden_units=12,6 --validation_rows=0",
            "Layer 1 ('rbm_1') collapsed: its 12 features are all copies of one another. Use "
            "--initial_weights=random, or --sample_positive.",
        ),
        (
            "prices.csv",
            f"--target=price {BRIEF} --hidden_types=noisy_relu --finetune_rate=1e30",
            "Fine-tuning diverged: ",
        ),
    ],
    ids=["collapse", "divergence"],
)
def test_failed_training_exports_nothing(files, tmp_path, source, flags, message):
    run = train(tmp_path, None, f"{flags} --dataset={files / source}", status=1)
    assert message in run.err
    assert not run.exports.exists()
    assert not [*run.folder.glob("*.keras"), *run.folder.glob("metrics.json")]
    assert message in call(*run.words).err


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("plant.csv", "", "Did you mean"),
        ("plants.csv", "--target=specie", "specie"),
        ("plants.csv", "--task=classify", "--task=classify needs labels"),
        ("plants.csv", "--target=species --user_column=a", "--user_column is for --task=recommend"),
        ("plants.csv", "--target=species --test_dataset=some.csv", "fixed acidity"),
        ("plants.csv", "--target=species --pretrained=.", "is not a finished run"),
        ("pixels.npz", "--test_dataset=some.npy", "have no labels"),
        ("pixels.npz", "--hidden_units=4,4 --pretrain_epochs=1,2,3", "has 3 values"),
        ("pixels.npz", "--run_dir=some.csv/run", "Not a directory. Choose another --run_dir"),
        ("pixels.npz", "--export_dir=some.csv", "Not a directory. Choose another --export_dir"),
        ("ratings.csv", "--labeled_rows=5", "--labeled_rows is not for --task=recommend"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(files, tmp_path, source, flags, message):
    pd.DataFrame({"Größe": [1, 2], "colour": "red", "species": "fern"}).to_csv("some.csv")
    np.save("some.npy", cli_data.pixels()[0])
    run = train(tmp_path, files / source, flags, status=1)
    assert message in run.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["some.csv", "some.npy"]


def test_too_many_classes_are_named_before_the_test_rows_are_held_out(tmp_path):
    np.savez("ids.npz", x=np.ones((30_000, 2)), y=np.arange(30_000).astype(str))
    assert "has 30,000 classes" in train(tmp_path, "ids.npz", "", status=1).err


def test_two_files_of_one_name_get_two_default_export_folders(monkeypatch):
    monkeypatch.setattr("keras_dbn.runs.job.write_report", lambda *_: None)
    for columns, place in (["Größe", "species"], "train"), (["price", "species"], "train_2"):
        cli_data.plants()[columns].to_csv("train.csv", index=False)
        result = call("train", "--dataset=train.csv", "--target=species", *BRIEF.split())
        assert result.out.endswith(f"Export:      saved_models/{place}/1\n")
    assert "holds a model of other data (it has other columns)" in result.out
