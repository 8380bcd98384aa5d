import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd


def test_the_classifier_example_runs_as_written(digits, tmp_path, monkeypatch):
    x, y = (np.concatenate([part] * 5) for part in digits)
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)

    dbn = kd.DBN([kd.BernoulliRBM(500), kd.BernoulliRBM(200), kd.BernoulliRBM(50)])
    kd.DBNPretrainer(dbn).fit(
        x, epochs=5, batch_size=100, callbacks=[keras.callbacks.TensorBoard("logs")]
    )
    model = dbn.to_classifier(num_classes=10)
    model.fit(x, y, epochs=10, batch_size=100)
    kd.export_saved_model(model, "saved_models/mnist")

    loaded = tf.saved_model.load("saved_models/mnist/1")
    assert np.mean(loaded.signatures["serving_default"](inputs=tf.constant(x))["label"] == y) > 0.9


def test_each_layer_trains_on_the_features_below_with_its_own_settings(digits):
    x, held = digits[0][:64], digits[0][64:96]
    dbn = kd.DBN([kd.BernoulliRBM(8, seed=0), kd.BernoulliRBM(4, seed=1)])
    trainer = kd.DBNPretrainer(dbn, [None, keras.optimizers.Adam(0.01)])
    validation = (held, ["word"] * 32, np.arange(32) < 5)
    histories = trainer.fit(x, epochs=[2, 3], validation_data=validation, verbose=0)
    assert [history.epoch for history in histories] == [[0, 1], [0, 1, 2]]

    alone = kd.RBMModel(kd.BernoulliRBM(4, seed=1))
    alone.compile(keras.optimizers.Adam(0.01))
    alone.fit(dbn.rbms[0](x), epochs=3, verbose=0)
    np.testing.assert_array_equal(dbn.rbms[1].kernel, alone.rbm.kernel)
    features = dbn.rbms[0](held[:5])
    error = np.square(alone.reconstruct(features) - features).mean()
    assert histories[1].history["val_loss"][-1] == pytest.approx(error, rel=1e-4)


def test_a_frozen_layer_is_left_as_it_is(digits):
    dbn = kd.DBN([kd.BernoulliRBM(8, trainable=False), kd.BernoulliRBM(4)])
    dbn.build(digits[0].shape)
    before = dbn.rbms[0].kernel.numpy()
    histories = kd.DBNPretrainer(dbn).fit(digits[0], epochs=1, verbose=0)
    assert [history.epoch for history in histories] == [[], [0]]
    np.testing.assert_array_equal(dbn.rbms[0].kernel, before)


def test_one_optimizer_is_copied_for_each_layer():
    optimizer = keras.optimizers.Adam(0.25)
    trainer = kd.DBNPretrainer(kd.DBN([kd.BernoulliRBM(3), kd.BernoulliRBM(2)]), optimizer)
    copies = [model.optimizer for model in trainer.models]
    assert len({id(each) for each in [optimizer, *copies]}) == 3
    assert [float(each.learning_rate) for each in copies] == [0.25, 0.25]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epochs": [1, 2, 3]}, "3 values, but there are 2 layers"),
        ({"epochs": [1, -1]}, "at least 0"),
        ({"x": np.eye(4) * 255}, "Divide by 255"),
        ({"x": np.eye(4)[:0]}, "empty"),
        ({"validation_data": np.eye(5)}, "rows of 4 values"),
    ],
)
def test_a_mistake_is_refused_before_any_layer_trains(arguments, message):
    trainer = kd.DBNPretrainer(kd.DBN([kd.BernoulliRBM(3), kd.BernoulliRBM(2)]))
    with pytest.raises(kd.InputError, match=message):
        trainer.fit(**{"x": np.eye(4), "verbose": 0, **arguments})
    assert int(trainer.models[0].optimizer.iterations) == 0


def test_a_second_fit_traces_nothing(monkeypatch):
    trainer = kd.DBNPretrainer(kd.DBN([kd.BernoulliRBM(3), kd.BernoulliRBM(2)]))
    x, traced, field = np.ones((5000, 4)) * [0, 1, 0, 1], [], kd.RBMLayer.hidden_field
    x[::2] = 1 - x[::2]

    def counted(rbm, visible):
        traced.append(tf.is_symbolic_tensor(visible))
        return field(rbm, visible)

    monkeypatch.setattr(kd.RBMLayer, "hidden_field", counted)
    trainer.fit(x, epochs=1, validation_data=x[:50], verbose=0)
    assert any(traced)
    traced.clear()
    trainer.fit(x, epochs=1, validation_data=x[:50], verbose=0)
    assert not any(traced)
