import json
import shutil

import keras
import numpy as np
import pytest

import keras_dbn as kd
from keras_dbn.formats import FORMAT
from keras_dbn.training.checkpoints import fit_resumably

GENERATOR = np.random.default_rng(0)
X = (GENERATOR.random((40, 8)) < 0.3).astype("float32")
Y = GENERATOR.integers(3, size=40)


class Interrupt(keras.callbacks.Callback):
    """Stops the process as it begins the given epoch, counted over all layers."""

    def __init__(self, epoch=-1):
        super().__init__()
        self.epoch, self.seen = epoch, 0

    def on_epoch_begin(self, epoch, logs=None):
        if self.seen == self.epoch:
            raise KeyboardInterrupt
        self.seen += 1


def new_trainer(width=5, optimizer="adam"):
    sampler = kd.samplers.PersistentCD(num_chains=4)
    rbms = [kd.BernoulliRBM(width, sampler=sampler, seed=0), kd.BernoulliRBM(3, seed=1)]
    return kd.DBNPretrainer(kd.DBN(rbms), optimizer)


def state_of(trainer):
    owners = [each for model in trainer.models for each in (model, model.optimizer)]
    return [variable for owner in owners for variable in owner.variables]


def values_of(variables):
    return [variable.numpy().tolist() for variable in variables]


def fit(trainer, folder, *callbacks, x=X, **arguments):
    arguments = {"epochs": 3, "batch_size": 16, "verbose": 0, **arguments}
    histories = trainer.fit(x, checkpoint_dir=folder, callbacks=callbacks, **arguments)
    return values_of(state_of(trainer)), [history.history for history in histories]


@pytest.fixture(scope="module")
def restart():
    """Gives a trainer as a new process would have it, but with its steps compiled already."""
    trainer = new_trainer()
    initial, _ = fit(trainer, None, epochs=0)

    def restarted():
        for variable, value in zip(state_of(trainer), initial, strict=True):
            variable.assign(value)
        return trainer

    return restarted


@pytest.fixture(scope="module")
def uninterrupted(restart):
    return fit(restart(), None)


@pytest.fixture(scope="module")
def finished(restart, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    fit(restart(), folder)
    return folder


def interrupted(trainer, folder, epoch, *callbacks):
    with pytest.raises(KeyboardInterrupt):
        fit(trainer, folder, Interrupt(epoch), *callbacks)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("epoch", [0, 2, 3, 4])
def test_pretraining_resumes_bit_for_bit(epoch, restart, uninterrupted, tmp_path):
    interrupted(restart(), tmp_path, epoch)
    counter = Interrupt()
    trainer = new_trainer() if epoch == 2 else restart()
    assert fit(trainer, tmp_path, counter) == uninterrupted
    assert counter.seen == 6 - epoch


def test_a_finished_run_is_loaded_and_left_alone(restart, uninterrupted, finished):
    before = contents(finished)
    assert fit(restart(), finished, Interrupt(0)) == uninterrupted
    assert contents(finished) == before


def test_more_epochs_below_train_the_layers_above_afresh(restart, uninterrupted, tmp_path, caplog):
    fit(restart(), tmp_path, epochs=[2, 3])
    counter = Interrupt()
    assert fit(restart(), tmp_path, counter) == uninterrupted
    assert counter.seen == 1 + 3
    assert "afresh" in caplog.text


def test_a_resumed_log_keeps_its_earlier_epochs(restart, tmp_path):
    interrupted(restart(), tmp_path, 2, keras.callbacks.CSVLogger(tmp_path / "log.csv"))
    fit(restart(), tmp_path, keras.callbacks.CSVLogger(tmp_path / "log.csv"))
    lines = (tmp_path / "log_layer_1.csv").read_text().split()
    assert [line.split(",")[0] for line in lines] == ["epoch", "0", "1", "2"]


def stored_state(path):
    with np.load(path) as arrays:
        return json.loads(arrays["state"].item())


def test_an_older_checkpoint_resumes_and_is_followed_by_ones_of_this_format(restart, tmp_path):
    interrupted(restart(), tmp_path, 2)
    path = tmp_path / "layer_1" / "epoch_000002.npz"
    state, counter = stored_state(path), Interrupt()
    state["run"]["the format"] = "1"
    with np.load(path) as stored:
        arrays = dict(stored) | {"state": json.dumps(state)}
    np.savez(path, **arrays)
    fit(restart(), tmp_path, counter)
    assert counter.seen == 4
    assert stored_state(path.with_name("epoch_000003.npz"))["run"]["the format"] == str(FORMAT)


def test_a_newer_checkpoint_asks_for_an_upgrade_and_is_kept(restart, tmp_path, caplog):
    interrupted(restart(), tmp_path, 2)
    state = {"run": {"the format": str(FORMAT + 1)}}
    np.savez(tmp_path / "layer_1" / "epoch_000002.npz", state=json.dumps(state))
    before = contents(tmp_path)
    with pytest.raises(kd.InputError, match=f"000002.npz has format {FORMAT + 1}, from a newer"):
        fit(restart(), tmp_path)
    assert contents(tmp_path) == before
    assert "damaged" not in caplog.text


def flip_a_weight(path):
    content = bytearray(path.read_bytes())
    content[content.index(np.load(path)["variable.0"].tobytes())] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_weight,
        lambda path: path.write_bytes(path.read_bytes()[:1000]),
        lambda path: path.write_bytes(b""),
        lambda path: np.savez(path, state=np.array([{"needs": "pickle"}])),
        lambda path: np.savez(path, state="[1, 2]"),
    ],
    ids=["one bit", "truncated", "empty", "pickled", "another program's"],
)
def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(
    damage, restart, uninterrupted, tmp_path, caplog
):
    interrupted(restart(), tmp_path, 2)
    damage(tmp_path / "layer_1" / "epoch_000002.npz")
    counter = Interrupt()
    assert fit(restart(), tmp_path, counter) == uninterrupted
    assert counter.seen == 5
    assert "epoch_000002.npz is damaged" in caplog.text


ONE_CELL_CHANGED = X.copy()
ONE_CELL_CHANGED[17, 3] = 0.5


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"width": 6}, {}, r"shapes was \[\(8, 5\).*now \[\(8, 6\)"),
        ({"optimizer": "adamw"}, {}, "optimizer was Adam, and is now AdamW"),
        ({"optimizer": keras.optimizers.Adam(0.5)}, {}, "rate was 0.001, and is now 0.5"),
        ({}, {"x": X[:30]}, r"x was float32 \(40, 8\).*now float32 \(30, 8\)"),
        ({}, {"x": ONE_CELL_CHANGED}, "x was .* checksum"),
        ({}, {"batch_size": 8}, "batch_size was 16, and is now 8"),
        ({}, {"epochs": 2}, "has had 3 epochs"),
    ],
)
def test_another_run_is_refused_with_the_difference(options, arguments, message, finished):
    before = contents(finished)
    with pytest.raises(kd.InputError, match=message):
        fit(new_trainer(**options), finished, **arguments)
    assert contents(finished) == before


def test_a_folder_that_cannot_be_made_is_refused_before_training(restart, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(kd.InputError, match="Cannot write a checkpoint"):
        fit(restart(), tmp_path / "file", Interrupt(0))


def test_a_full_disk_leaves_the_last_good_state(restart, finished, tmp_path, monkeypatch):
    def fill_the_disk(path, **arrays):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    folder = shutil.copytree(finished, tmp_path / "copy")
    before = contents(folder)
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(kd.InputError, match="No space left"):
        fit(restart(), folder, epochs=[3, 4])
    assert contents(folder) == before


def test_weights_that_are_not_finite_are_never_saved(restart, tmp_path):
    trainer = restart()
    kernel = trainer.dbn.rbms[0].kernel
    spoil = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, _: epoch == 1 and kernel.assign(kernel * np.nan)
    )
    with pytest.raises(kd.TrainingFailed):
        fit(trainer, tmp_path, spoil)
    assert [path.name for path in contents(tmp_path)] == ["epoch_000001.npz"]


class Scripted(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        logs["score"] = [5, 3, 4, 4, 4, 1, 1, 1][epoch]


def test_fine_tuning_resumes_with_dropout_and_the_callbacks_state(tmp_path):
    dbn = kd.DBN([kd.BernoulliRBM(5, seed=0)])
    dbn.build(X.shape)

    def run(folder, *extra):
        optimizer = keras.optimizers.SGD(0.1, momentum=0.9, gradient_accumulation_steps=2)
        model = dbn.to_classifier(
            3, dropout=0.3, input_dropout=0.2, input_noise=0.1, optimizer=optimizer, seed=0
        )
        callbacks = [
            *extra,
            Scripted(),
            keras.callbacks.ReduceLROnPlateau("score", mode="min", patience=2),
            keras.callbacks.EarlyStopping("score", 0, 3, mode="min", restore_best_weights=True),
        ]
        arguments = {"epochs": 8, "batch_size": 8, "verbose": 0}
        history = fit_resumably(model, X, Y, folder=folder, callbacks=callbacks, **arguments)
        return values_of([*model.weights, *optimizer.variables]), history.history

    keras.utils.set_random_seed(0)
    expected = run(None)
    assert expected[1]["learning_rate"] == pytest.approx([0.1] * 4 + [0.01])

    keras.utils.set_random_seed(0)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, Interrupt(3))
    # The seed that was drawn at first is in the checkpoint.
    assert run(tmp_path) == expected
    assert run(tmp_path, Interrupt(0)) == expected
