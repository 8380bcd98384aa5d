"""Trains under a strategy and writes what it found: `distributed_job.py STRATEGY FOLDER NAME`."""

import contextlib
import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import keras_dbn as kd

GENERATOR = np.random.default_rng(0)
Y = GENERATOR.integers(4, size=301)
X = (np.repeat(np.eye(4, dtype=bool), 4, axis=1)[Y] ^ (GENERATOR.random((301, 16)) < 0.05)) * 1.0


def copies(strategy, variables):
    """Returns each of this process's replicas' values of the variables."""
    local = [strategy.experimental_local_results(variable.value) for variable in variables]
    return [[part.numpy().tolist() for part in replica] for replica in zip(*local, strict=True)]


def interrupt(epoch, logs):
    if epoch == 3:
        raise KeyboardInterrupt


def pretrain_and_tune(strategy, folder, own_folder):
    with strategy.scope():
        sampler = kd.samplers.PersistentCD(num_chains=20)
        limits = {
            "kernel_regularizer": keras.regularizers.L2(1e-4),
            "kernel_constraint": "max_norm",
        }
        top = kd.BernoulliRBM(8, seed=1, **limits)
        dbn = kd.DBN([kd.BernoulliRBM(12, sampler=sampler, seed=0), top])
        dbn.build(X.shape)
    trainer = kd.DBNPretrainer(dbn, [keras.optimizers.SGD(0.5), None])
    arguments = {"epochs": 12, "batch_size": 20, "verbose": 0}
    trainer.fit(X, epochs=0)
    state = [v for model in trainer.models for v in (*model.weights, *model.optimizer.variables)]
    initial = [variable.numpy() for variable in state]

    def restart():
        for variable, value in zip(state, initial, strict=True):
            variable.assign(value)

    writers = [
        keras.callbacks.CSVLogger(own_folder / "log.csv"),
        keras.callbacks.ModelCheckpoint(own_folder / "model.keras"),
        keras.callbacks.TensorBoard(own_folder),
    ]
    histories = trainer.fit(X, callbacks=writers, **arguments)
    found = {"losses": [history.history["loss"][-1] for history in histories]}
    found |= {"pretrained": copies(strategy, state), "chains": dbn.rbms[0].chains.numpy().tolist()}

    restart()
    with contextlib.suppress(KeyboardInterrupt):
        stop = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
        trainer.fit(X, checkpoint_dir=folder / "checkpoints", callbacks=[stop], **arguments)
    restart()
    epochs = []
    count = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epochs.append(epoch))
    trainer.fit(X, checkpoint_dir=folder / "checkpoints", callbacks=[count], **arguments)
    found |= {"resumed": copies(strategy, state), "epochs_after_resuming": len(epochs)}

    with strategy.scope():
        model = dbn.to_classifier(4, dropout=0.1)
    logs = kd.fit(model, X, Y, validation_data=(X, Y), validation_batch_size=200, **arguments)
    likelihoods = model(X).numpy()[np.arange(len(Y)), Y]
    return found | {
        "tuned": copies(strategy, model.weights),
        "accuracy": logs.history["val_accuracy"][-1],
        "val_loss": [logs.history["val_loss"][-1], float(-np.log(likelihoods).mean())],
    }


def single_updates(strategy):
    """Returns the visible bias after a step with no noise in it, and a clipped stock kernel."""
    with strategy.scope():
        rbm = kd.BernoulliRBM(
            2,
            kernel_initializer="zeros",
            bias_initializer=keras.initializers.Constant(-30),
            centered=False,
        )
        model = kd.RBMModel(rbm)
        model.compile(keras.optimizers.SGD(1.0))
        stock = keras.Sequential([keras.Input((16,)), keras.layers.Dense(1, None, False, "zeros")])
        stock.compile(keras.optimizers.SGD(1.0, clipvalue=0.25), lambda _, output: -output)
    kd.fit(model, X[:20], batch_size=20, verbose=0)
    kd.fit(stock, X[:20], Y[:20], batch_size=20, verbose=0)
    return {
        "rbm_update": (rbm.visible.bias.numpy() + 30).tolist(),
        "clipped_update": stock.get_weights()[0].ravel().tolist(),
        "row_mean": X[:20].mean(axis=0).tolist(),
    }


def main(kind, folder, name):
    if kind == "mirrored":
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    elif kind == "multi_worker":
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    else:
        strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    (folder / name).mkdir()
    found = pretrain_and_tune(strategy, folder, folder / name) | single_updates(strategy)
    (folder / f"{name}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
