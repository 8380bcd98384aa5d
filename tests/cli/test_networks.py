"""The networks besides the DBN, from the command line."""

import functools
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from cli_runs import call, train

import keras_dbn as kd
from keras_dbn_cli.progress import Progress

SHORT = "--batch_size=20 --pretrain_epochs=4 --finetune_epochs=12"
RUNS = {
    "dbm": f"pixels.npz {SHORT} --hidden_units=16,12 --mean_field_steps=3 --joint_steps=1 "
    "--pretrain_rate=0.05 --finetune_optimizer=adam --finetune_rate=0.02",
    "up_down": f"pixels.npz {SHORT} --hidden_units=16,12 --finetune_rate=0.05 "
    "--finetune_epochs=40 --discriminative_weight=1",
    "classification_rbm": f"plants.csv --target=species {SHORT} --hidden_units=16 "
    "--finetune_rate=0.05 --generative_weight=0.3 --labeled_rows=60",
}


@pytest.fixture(scope="module")
def trained(files, tmp_path_factory):
    @functools.cache
    def run(network):
        source, _, flags = RUNS[network].partition(" ")
        folder = tmp_path_factory.mktemp(network)
        return train(folder, files / source, f"{flags} --network={network}", report=True)

    return run


def all_weights(folder):
    fitted = kd.load_run(folder)
    models = (fitted.dbn, fitted.model, *fitted.machines.values())
    return [values.tobytes() for model in models for values in model.get_weights()]


@pytest.mark.parametrize(
    ("network", "title"),
    [
        ("dbm", "Deep Boltzmann machine"),
        ("up_down", "Deep belief network, up-down"),
        ("classification_rbm", "Classification RBM"),
    ],
)
def test_each_learns_and_reports_under_its_own_name(trained, network, title):
    run = trained(network)
    assert run.metrics["test_accuracy"] > 0.85
    assert title in (run.folder / "report.html").read_text()
    assert network in set(run.table("history")["stage"])


@pytest.mark.parametrize("network", RUNS)
def test_a_run_that_is_stopped_resumes_to_the_same_weights(trained, network, files, tmp_path):
    begin = Progress.on_epoch_begin

    def stop(self, epoch, logs=None):
        if epoch == 2 and not self._title.startswith("Layer"):
            raise KeyboardInterrupt
        begin(self, epoch, logs)

    source, _, flags = RUNS[network].partition(" ")
    arguments = (tmp_path, files / source, f"{flags} --network={network}")
    with mock.patch.object(Progress, "on_epoch_begin", stop):
        train(*arguments, status=130)
    resumed = train(*arguments)
    assert "resuming after epoch 2" in resumed.out
    assert all_weights(resumed.folder) == all_weights(trained(network).folder)


def test_images_are_drawn_from_a_given_class(trained, files):
    run, data = trained("up_down"), np.load(files / "pixels.npz")
    x, y = data["x_train"], data["y_train"]
    labels = np.unique(y)
    centres = np.stack([x[y == label].mean(axis=0).ravel() for label in labels])
    for label in labels[:2]:
        words = [f"--model={run.exports}", f"--given=label={label}", "--steps=100"]
        assert call("sample", *words, "--output=drawn.npy").status == 0
        drawn = np.load("drawn.npy").reshape(100, 1, -1)
        assert np.mean(labels[np.square(drawn - centres).sum(axis=2).argmin(axis=1)] == label) > 0.9


def test_a_tables_rows_are_drawn_with_their_class(trained):
    run = trained("classification_rbm")
    fitted, model = kd.load_run(run.folder), f"--model={run.exports}"
    first = "fern"
    assert call("sample", model, f"--given=species={first}", "--count=7").status == 0
    assert pd.read_csv("samples.csv")["species"].tolist() == [first] * 7
    assert set(fitted.sample(200, seed=0)["species"]) == set(fitted.targets.values)
    assert "the classes are" in call("sample", model, "--given=species=oak").err
    assert "only the class" in call("sample", model, "--given=height=3").err
    with pytest.raises(kd.InputError, match="Only an unsupervised model"):
        fitted.impute(fitted.sample(2))


def test_an_unsupervised_dbm_does_every_job_itself_and_can_be_built_on(files, tmp_path):
    x = np.load(files / "pixels.npz")["x_train"]
    bits = (x > x.mean()).astype("float32")
    np.save("bits.npy", bits)
    sizes = "--hidden_units=8,4 --mean_field_steps=3 --pretrain_epochs=2 --batch_size=20"
    run = train(tmp_path / "first", "bits.npy", f"--network=dbm {sizes}", report=True)
    fitted = kd.load_run(run.folder)
    assert isinstance(fitted.dbn, kd.DBM) and not fitted.machines
    assert run.metrics["test_log_likelihood"] > -bits[0].size * np.log(2)
    np.testing.assert_allclose(fitted.transform(bits, 0), fitted.dbn.mean_field(bits)[1], atol=1e-5)
    assert call("sample", f"--model={run.exports}", "--steps=5").status == 0
    bits[:, 0] = np.nan
    assert np.isin(fitted.impute(bits[:3], draw=True), [0, 1]).all()

    later = f"--pretrained={run.folder} --finetune_epochs=1"
    assert "--network=dbm" in train(tmp_path, files / "pixels.npz", later, status=1).err
    again = train(tmp_path, files / "pixels.npz", f"{later} --network=dbm")
    assert set(again.table("history")["stage"]) == {"finetune"}


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("prices.csv", "--target=price --network=up_down", "the task is regress"),
        ("flat.npy", "--network=classification_rbm", "the task is unsupervised"),
        ("ratings.csv", "--network=dbm", "--network is not for --task=recommend"),
        ("pixels.npz", "--network=dbm --hidden_units=8", "two or more hidden layers"),
        ("pixels.npz", "--network=classification_rbm --hidden_units=8,8", "one hidden layer"),
        ("pixels.npz", "--network=dbm --hidden_types=noisy_relu", "bernoulli hidden units"),
        ("pixels.npz", "--network=up_down --dropout=0.5", "--dropout=0.5"),
        ("pixels.npz", "--network=dbm --compare_scratch", "--compare_scratch"),
        ("pixels.npz", "--network=dbm --strategy=mirrored", "one device"),
        ("pixels.npz", "--mean_field_steps=3", "only for --network=dbm"),
        ("plants.csv", "--target=species --network=dbm --members=3", "--members=3"),
    ],
)
def test_what_cannot_work_is_refused_before_training(source, flags, message, files, tmp_path):
    run = train(tmp_path, files / source, flags, status=1)
    assert message in run.err
    assert not list(tmp_path.rglob("epoch_*"))


def test_persistent_chains_over_gaps_are_refused_without_pretraining_too():
    x = np.random.default_rng(0).normal(size=(30, 2))
    x[0, 0] = np.nan
    model = kd.sklearn.DBNClassifier(network="classification_rbm", sampler="pcd")
    with pytest.raises(kd.InputError, match="needs complete rows"):
        model.fit(x, np.arange(30) % 2)


def test_a_run_says_which_common_class_it_never_answers(tmp_path, trained):
    np.savez("noise.npz", x=np.tile(np.eye(2), (100, 1)), y=np.where(np.arange(200) < 60, 7, 3))
    flags = "--network=classification_rbm --hidden_units=2 --finetune_epochs=20 --test_fraction=0"
    assert "never answers 7," in train(tmp_path, "noise.npz", flags).out
    assert " answers " not in trained("up_down").out


def test_an_estimator_takes_the_network_and_survives_pickling():
    x = np.random.default_rng(0).normal(size=(80, 3))
    y = np.where(x[:, 0] > 0, "high", "low")
    model = kd.sklearn.DBNClassifier(
        8, network="classification_rbm", finetune_epochs=20, finetune_rate=0.05, random_state=0
    )
    copy = pickle.loads(pickle.dumps(model.fit(x, y)))
    assert copy.score(x, y) > 0.9
    assert copy.transform(x).shape == (80, 8)
    assert copy.fitted_.sample(50, given={"label": "high"}, seed=0)[:, 0].mean() > 0
