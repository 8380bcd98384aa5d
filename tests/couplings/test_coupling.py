import keras
import numpy as np
import pytest
from own_pieces import Shared
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_dbn as kd
from keras_dbn.models.rbm_model import default_learning_rate

X = np.float32(np.random.default_rng(0).random((4, 8, 8)) < 0.5)[np.arange(64) % 4]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def dbn(logs):
    wide = kd.RBMLayer(3, coupling=Shared(16), sampler=kd.samplers.PersistentCD(1, 8), seed=0)
    dbn = kd.DBN([wide, kd.RBMLayer(5, seed=1)])
    board = keras.callbacks.TensorBoard(logs)
    kd.DBNPretrainer(dbn).fit(X, epochs=3, batch_size=8, callbacks=[board], verbose=0)
    return dbn


def test_a_stack_takes_its_widths_from_the_coupling(dbn, tmp_path):
    assert [rbm.kernel.shape for rbm in dbn.rbms] == [(1, 16, 3), (12, 5)]
    assert dbn.rbms[0].compute_output_shape(X.shape) == (64, 12)
    assert dbn.rbms[0].sample(2, steps=2).shape == (2, 8, 8)
    dbn.save(tmp_path / "dbn.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "dbn.keras")(X), dbn(X))


def test_transfer_takes_the_couplings_own_layers(dbn):
    autoencoder = dbn.to_autoencoder()
    assert isinstance(autoencoder.get_layer("encoder").get_layer("hidden_1"), keras.layers.Conv1D)
    np.testing.assert_allclose(autoencoder(X), dbn.reconstruct(X), atol=1e-5)


def test_units_that_repeat_across_positions_get_no_picture_of_filters(dbn, logs):
    tags = EventAccumulator(str(logs / "layer_1" / "rbm")).Reload().Tags()["tensors"]
    assert "reconstructions" in tags
    assert "filters" not in tags


def test_a_class_in_place_of_an_instance_is_refused():
    with pytest.raises(kd.InputError, match="`coupling` must be an instance of Coupling"):
        kd.RBMLayer(3, coupling=kd.couplings.Dense)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_field_of_the_wrong_width_is_refused_when_the_rbm_is_built(direction):
    narrow = type("Narrow", (Shared,), {direction: lambda self, values, *_: values[:, :1]})
    with pytest.raises(kd.InputError, match=rf"Narrow.{direction} must .* gives \(2, 1\)"):
        kd.RBMLayer(3, coupling=narrow()).build((None, 4))


def test_a_joint_is_checked_at_the_width_that_the_coupling_gives():
    def under(above, **options):
        return kd.DBN([kd.RBMLayer(3, coupling=Shared(), **options), above])

    above = kd.RBMLayer(2)
    above.build((None, 6))
    assert under(above)(np.eye(4)).shape == (4, 2)
    with pytest.raises(kd.InputError, match=r"built for 6 inputs, but .* has 9 units"):
        under(above).build((None, 6))
    with pytest.raises(kd.InputError, match="cannot take"):
        under(kd.RBMLayer(2), hidden=kd.unit_types.Gaussian()).build((None, 4))


def test_the_default_rate_follows_the_width_that_the_coupling_gives():
    shared, dense = kd.GaussianRBM(200, coupling=Shared()), kd.GaussianRBM(800)
    shared.build((None, 8))
    assert default_learning_rate(shared) == default_learning_rate(dense) == 0.0025
