"""A convolutional RBM is the dense RBM with tied weights, but for its pooling."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Truth, assert_drawn_from
from scipy.special import expit, logsumexp, softmax
from small_rbms import randomised

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.objectives import MaskedPrediction, ScoreMatching
from keras_dbn.samplers import ParallelTempering, PersistentCD
from keras_dbn.unit_types import Bernoulli, Categorical, Gaussian, Mixed, NoisyReLU

LAYOUTS = {
    "image": ((3, 3, 1), {"kernel_size": 2}),
    "image-without-channels": ((2, 3), {"kernel_size": (2, 2)}),
    "image-same": ((3, 2, 1), {"kernel_size": 3, "strides": 2, "padding": "same"}),
    "signal": ((4, 2), {"kernel_size": 3}),
    "signal-folded": ((7, 1), {"kernel_size": 4, "strides": 2}),
    "signal-skipping": ((7, 1), {"kernel_size": 2, "strides": 3}),
    "signal-same": ((6, 1), {"kernel_size": 3, "strides": 2, "padding": "same"}),
}


def tied(rbm):
    """Returns where in the kernel each entry of the dense matrix is, or -1, by plain loops."""
    kernel, (grid, hidden_grid) = rbm.kernel, (rbm.visible.grid, rbm.hidden.grid)
    size, strides = np.array(kernel.shape[:-2]), rbm.coupling.strides
    excess = np.maximum((np.array(hidden_grid) - 1) * strides + size - grid, 0)
    numbers = np.arange(np.prod(kernel.shape)).reshape(kernel.shape)
    places = np.full((*rbm.visible.shape, *rbm.hidden.shape), -1)
    for at, offset in itertools.product(np.ndindex(*hidden_grid), np.ndindex(*size)):
        source = np.array(at) * strides + offset - excess // 2
        if (source >= 0).all() and (source < grid).all():
            places[(*source, slice(None), *at)] = numbers[offset]
    return places.reshape(rbm.visible.width, -1)


def dense_twin(rbm):
    twin = kd.RBMLayer(rbm.hidden.width, centered=False, seed=rbm.seed)
    twin.build((None, rbm.visible.width))
    twin.kernel.assign(np.append(rbm.kernel.numpy().ravel(), 0)[tied(rbm)])
    for side, own in (twin.visible, rbm.visible), (twin.hidden, rbm.hidden):
        side.bias.assign(np.resize(own.base().bias.numpy(), own.width))
    return twin


def every_state(width):
    return np.array(list(itertools.product([0, 1], repeat=width)), "float32")


def gradients(rbm, function):
    with tf.GradientTape() as tape:
        value = function(rbm)
    weights = (rbm.kernel, rbm.visible.base().bias, rbm.hidden.base().bias)
    return [np.asarray(each) for each in tape.gradient(value, [w.value for w in weights])]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_has_the_energy_and_the_gradients_of_the_dense_rbm_with_tied_weights(layout):
    shape, options = LAYOUTS[layout]
    rbm = randomised(kd.ConvRBM(2, seed=1, **options), shape)
    twin, states = dense_twin(rbm), every_state(rbm.visible.width)
    truth, x = Truth(twin), states[5::7]
    np.testing.assert_allclose(rbm.free_energy(states), truth.free_energy(states), atol=1e-4)
    assert kd.log_partition(rbm).value == pytest.approx(truth.log_partition(), abs=1e-4)

    def likelihood(machine):
        normaliser = tf.reduce_logsumexp(-machine.free_energy(states))
        return tf.reduce_mean(machine.free_energy(x)) + normaliser

    for loss in likelihood, lambda machine: machine.contrastive_divergence_loss(x):
        (kernel, *biases), (matrix, *each_units) = gradients(rbm, loss), gradients(twin, loss)
        summed = np.bincount(tied(rbm).ravel() + 1, matrix.ravel(), kernel.size + 1)[1:]
        np.testing.assert_allclose(kernel.ravel(), summed, atol=1e-4)
        for bias, by_unit in zip(biases, each_units, strict=True):
            np.testing.assert_allclose(bias, by_unit.reshape(-1, len(bias)).sum(0), atol=1e-4)


@pytest.mark.parametrize(("shape", "pool_size"), [((3, 4, 1), 2), ((5, 1), 3)])
def test_probabilistic_pooling_sums_over_the_states_with_at_most_one_unit_on_in_a_block(
    shape, pool_size
):
    rbm = randomised(kd.ConvRBM(2, 2, pool_size=pool_size), shape)
    twin, x = dense_twin(rbm), every_state(rbm.visible.width)[[6]]
    inputs = (x @ twin.kernel.numpy() + twin.hidden.bias.numpy())[0]
    *positions, filters = np.indices(rbm.hidden.shape).reshape(len(shape), -1)
    padded = [(-size % min(size, pool_size)) // 2 for size in rbm.hidden.grid]
    blocks = [(at + before) // pool_size for at, before in zip(positions, padded, strict=True)]
    members = np.eye(np.prod(rbm.hidden.pooled_shape))[
        np.ravel_multi_index([*blocks, filters], rbm.hidden.pooled_shape)
    ]
    states = every_state(rbm.hidden.width)
    states = states[(states @ members).max(axis=1) <= 1]
    energy = -x @ twin.visible.bias.numpy() - logsumexp(states @ inputs)
    np.testing.assert_allclose(rbm.free_energy(x), energy, atol=1e-5)
    pooled = expit(logsumexp(inputs[:, None], b=members, axis=0))
    np.testing.assert_allclose(np.ravel(rbm(x.reshape(1, *shape))), pooled, atol=1e-6)
    drawn = rbm.hidden.sample(noise.key(0), rbm.hidden_field(x.repeat(20_000, axis=0)))
    assert_drawn_from(drawn, states, softmax(states @ inputs))
    everything = logsumexp(-rbm.free_energy(every_state(rbm.visible.width)))
    assert kd.log_partition(rbm).value == pytest.approx(everything, abs=1e-4)


def test_annealing_finds_a_pooled_rbms_normaliser():
    rbm = randomised(kd.ConvRBM(2, 2, pool_size=2), (3, 3, 1))
    estimate = kd.log_partition(rbm, steps=200, max_states=0)
    assert estimate.value == pytest.approx(kd.log_partition(rbm).value, abs=0.05)


def test_pooling_cannot_overflow():
    rbm = kd.ConvRBM(1, 1, pool_size=2, visible=Gaussian(), kernel_initializer="ones")
    x = np.array([[1e4, 1e4, -1e4, -1e4]], "float32")[..., None]
    np.testing.assert_allclose(np.ravel(rbm(x)), [1, 0])
    assert np.isfinite(rbm.free_energy(x)).all()


@pytest.mark.parametrize(
    ("pooling", "wanted"), [("max", [0.7, 0.4, 0.3]), ("mean", [0.4, 0.3, 0.3])]
)
def test_relu_units_pass_up_each_blocks_maximum_or_mean(pooling, wanted):
    options = {"pool_size": 2, "pooling": pooling, "kernel_initializer": "ones"}
    rbm = kd.ConvRBM(1, 1, hidden=NoisyReLU(), **options)
    x = np.array([[0.1, 0.7, 0.4, 0.2, 0.3]])[..., None]
    np.testing.assert_allclose(np.ravel(rbm(x)), wanted, atol=1e-6)


def stripes(count=200):
    phases = np.random.default_rng(0).integers(4, size=(count, 1))
    return ((np.arange(16) + phases) % 4 < 2).astype("float32")[..., None]


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"sampler": PersistentCD(num_chains=20), "sparsity_target": 0.2},
        lambda: {"sampler": ParallelTempering(1, 10, 3)},
        lambda: {"objective": MaskedPrediction(steps=1), "hidden": NoisyReLU()},
        lambda: {"objective": ScoreMatching(), "visible": Gaussian(learn_scale=True)},
    ],
)
def test_every_sampler_and_objective_teaches_it(options):
    rbm, x = kd.ConvRBM(4, 4, pool_size=2, seed=0, **options()), stripes()
    before = np.mean(np.square(rbm.reconstruct(x) - x))
    model = kd.RBMModel(rbm)
    model.compile(keras.optimizers.Adam(0.03))
    model.fit(x, epochs=20, batch_size=20, verbose=0)
    assert np.mean(np.square(rbm.reconstruct(x) - x)) < 0.6 * before


def test_unit_types_describe_the_channels_at_one_position():
    visible = Mixed([(Categorical([3]), 3), (Gaussian(learn_scale=True), 1)])
    rbm = randomised(kd.ConvRBM(2, 2, visible=visible, hidden=Categorical([2])), (5, 4))
    assert [tuple(each.shape) for each in rbm.visible.weights] == [(4,), (1,)]
    rows = rbm.sample(6, steps=3, seed=0).numpy()
    np.testing.assert_array_equal(rows[..., :3].sum(axis=-1), 1)
    rows[0, 1, 0] = np.nan
    dbn = kd.DBN([rbm])
    np.testing.assert_allclose(dbn.to_autoencoder()(rows), dbn.reconstruct(rows), atol=1e-5)
    with pytest.raises(kd.InputError, match="one-hot"):
        rbm(np.ones((2, 5, 4)))


@pytest.mark.parametrize("strides", [1, 2, 3])
def test_a_long_filter_is_the_same_map(strides):
    rbm = randomised(kd.ConvRBM(2, 32, strides=strides), (41, 2))
    matrix, hidden = dense_twin(rbm).kernel.numpy(), np.eye(rbm.hidden.width, dtype="float32")
    np.testing.assert_allclose(rbm.coupling.matrix(rbm), matrix, atol=1e-6)
    np.testing.assert_allclose(rbm.visible_field(hidden), matrix.T, atol=1e-6)


@pytest.mark.parametrize("hidden", [Bernoulli, NoisyReLU])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((13, 12, 2), {"kernel_size": 3, "pool_size": 3}),
        ((13, 12), {"kernel_size": (4, 3), "strides": 2, "padding": "same", "pool_size": 2}),
        ((31, 2), {"kernel_size": 6, "strides": 3, "pool_size": 2}),
        ((40, 1), {"kernel_size": 17, "strides": 2, "pool_size": 2}),
        ((21, 2), {"kernel_size": 3, "pool_size": 4, "pooling": "mean"}),
        ((21, 1), {"kernel_size": 2, "strides": 3}),
    ],
)
def test_stock_layers_compute_what_a_mixed_stack_does(shape, options, hidden):
    above = Gaussian if hidden is NoisyReLU else Bernoulli
    first = randomised(kd.ConvRBM(3, hidden=hidden(), **options), shape, spread=0.3)
    second = kd.ConvRBM(4, 2, pool_size=2, visible=above(), hidden=hidden(), seed=1)
    dbn = kd.DBN([first, second, kd.RBMLayer(5, visible=above(), seed=2)])
    x = np.random.default_rng(0).random((4, *shape), "float32")
    features = dbn(x)
    for model in dbn.to_classifier(3, dropout=0.2), dbn.to_regressor():
        np.testing.assert_allclose(keras.Sequential(model.layers[:-1])(x), features, atol=1e-5)
    np.testing.assert_allclose(dbn.to_autoencoder()(x), dbn.reconstruct(x), atol=1e-5)
    assert dbn.sample(2, steps=2, initial=x[:2]).shape == (2, *shape)


@pytest.mark.parametrize("shape", [(6, 5, 2), (9, 2)])
def test_channels_stay_last_whatever_keras_is_configured_to(shape):
    dbn = kd.DBN([kd.ConvRBM(3, 3, pool_size=2, hidden=NoisyReLU(), seed=0)])
    x = np.random.default_rng(0).random((4, *shape), "float32")
    features, rebuilt = dbn(x), dbn.reconstruct(x)
    keras.config.set_image_data_format("channels_first")
    try:
        np.testing.assert_array_equal(dbn(x), features)
        np.testing.assert_allclose(dbn.to_autoencoder()(x), rebuilt, atol=1e-5)
    finally:
        keras.config.set_image_data_format("channels_last")


def test_as_many_values_in_another_layout_are_refused():
    rbm, x = kd.ConvRBM(2, 3), np.random.default_rng(0).random((2, 6, 4, 1))
    features = rbm(x)
    for alike in x[..., 0], x.reshape(2, -1):
        np.testing.assert_array_equal(rbm(alike), features)
    with pytest.raises(kd.InputError, match=r"rows of shape \(6, 4, 1\)"):
        rbm(x.swapaxes(1, 2))


@pytest.mark.parametrize("hidden", [Bernoulli, NoisyReLU])
def test_no_rows_give_no_features(hidden):
    rbm, x = kd.ConvRBM(2, 3, pool_size=2, hidden=hidden()), np.zeros((0, 7, 6, 1))
    assert rbm(x).shape == (0, 3, 2, 2)
    assert rbm.free_energy(x).shape == (0,)
    assert rbm.reconstruct(x).shape == x.shape


def test_a_stack_is_pretrained_and_exports_flat_features(tmp_path):
    dbn = kd.DBN([kd.ConvRBM(4, 4, pool_size=2, seed=0), kd.ConvRBM(3, 3, seed=1)])
    x, board = stripes(), keras.callbacks.TensorBoard(tmp_path / "logs")
    histories = kd.DBNPretrainer(dbn).fit(x, epochs=8, batch_size=10, callbacks=[board], verbose=0)
    assert all(each.history["loss"][-1] < each.history["loss"][0] for each in histories)
    for events in (tmp_path / "logs").glob("layer_*/rbm"):
        assert b"filters" in b"".join(file.read_bytes() for file in events.iterdir())
    assert dbn.predict(x, verbose=0).shape == (200, 5, 3)
    kd.export_saved_model(dbn, tmp_path / "export")
    serve = tf.saved_model.load(tmp_path / "export/1").signatures["serving_default"]
    np.testing.assert_allclose(
        serve(tf.constant(x))["features"], np.reshape(dbn(x), (200, 15)), atol=1e-5
    )
    with pytest.raises(kd.InputError, match="pools"):
        kd.log_likelihood(dbn, x)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kd.ConvRBM(2, 3)(np.zeros((2, 9))), "length, channels"),
        (lambda: kd.ConvRBM(2, 5)(np.zeros((2, 4, 9, 1))), "does not fit"),
        (lambda: kd.ConvRBM(2, 0), "kernel_size"),
        (lambda: kd.ConvRBM(0, 2), "filters"),
        (lambda: kd.ConvRBM(2, 2, pool_size=1.5), "pool_size"),
        (lambda: kd.ConvRBM(2, 2, padding="causal"), "padding"),
        (lambda: kd.DBN([kd.RBMLayer(9), kd.ConvRBM(2, 2)]).build((None, 4)), "length, channels"),
        (lambda: kd.DBM([kd.ConvRBM(2, 2), kd.BernoulliRBM(2)]), "needs dense RBMs"),
    ],
)
def test_what_cannot_work_is_refused(make, message):
    with pytest.raises(kd.InputError, match=message):
        make()
