import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd
from keras_dbn.objectives import MaskedPrediction, ScoreMatching
from keras_dbn.samplers import PersistentCD
from keras_dbn.unit_types import Gaussian

CONTEXT = np.array([[0.5, -1.0], [2.0, 0.3]], "float32")


def random_rbm(**options):
    rbm, random = kd.ConditionalRBM(2, seed=0, **options), np.random.default_rng(0)
    rbm.build([(None, 3), (None, 2)])
    for weight in rbm.trainable_weights:
        weight.assign(random.normal(size=weight.shape))
    return rbm


def plain_twin(rbm, context, **options):
    twin = kd.RBMLayer(2, **options)
    twin.build((None, 3))
    twin.kernel.assign(rbm.kernel)
    for side, own, shift in (
        (twin.visible, rbm.visible, rbm.context_to_visible),
        (twin.hidden, rbm.hidden, rbm.context_to_hidden),
    ):
        side.set_weights(own.get_weights())
        side.bias.assign(own.bias + context @ shift.numpy())
    return twin


@pytest.mark.parametrize("visible", [lambda: None, lambda: Gaussian(learn_scale=True)])
def test_a_context_leaves_the_plain_rbm_with_shifted_biases(visible):
    rbm = random_rbm(visible=visible())
    twin = plain_twin(rbm, CONTEXT[1], visible=visible())
    x = np.array(list(itertools.product([0, 1], repeat=3)), "float32")
    pair = (x, CONTEXT[[1] * 8])
    np.testing.assert_allclose(rbm(pair), twin(x), atol=1e-5)
    np.testing.assert_allclose(rbm.reconstruct(pair), twin.reconstruct(x), atol=1e-5)
    assert np.ptp(rbm.free_energy(pair) - twin.free_energy(x)) < 1e-4
    x[:, 0] = np.nan
    np.testing.assert_allclose(rbm.impute(pair, steps=3), twin.impute(x, steps=3), atol=1e-4)


def test_samples_follow_each_rows_own_context():
    rbm, states = random_rbm(), np.array(list(itertools.product([0, 1], repeat=3)), "float32")
    drawn = rbm.sample(CONTEXT.repeat(4000, axis=0), steps=30, seed=0).numpy().reshape(2, -1, 3)
    for context, rows in zip(CONTEXT, drawn, strict=True):
        shares = tf.nn.softmax(-plain_twin(rbm, context).free_energy(states)).numpy()
        np.testing.assert_allclose(rows.mean(axis=0), shares @ states, atol=0.03)


def test_a_gap_in_the_context_shifts_nothing():
    rbm, x = random_rbm(), np.ones((1, 3))
    np.testing.assert_array_equal(rbm((x, np.array([[np.nan, 1]]))), rbm((x, np.eye(2)[1:])))


@pytest.mark.parametrize("objective", [None, MaskedPrediction(0.8, steps=1), ScoreMatching(1.0)])
def test_each_objective_learns_what_the_context_says(objective):
    random = np.random.default_rng(0)
    context = random.normal(size=(400, 2))
    means = context @ [[2, 0, 1], [0, -2, 1]]
    pair = (means + random.normal(size=means.shape), context)
    model = kd.RBMModel(kd.ConditionalRBM(4, visible=Gaussian(), objective=objective, seed=0))
    model.compile(keras.optimizers.Adam(0.02))
    history = model.fit(pair, epochs=20, validation_data=pair, jit_compile=False, verbose=0).history
    assert history["val_loss"][-1] < history["val_loss"][0] / 2
    predicted = model.rbm.impute((means * np.nan, context))
    assert np.mean(np.square(predicted - means)) < 0.1 * means.var()


def test_training_is_the_same_under_xla_and_goes_on_from_a_file(tmp_path):
    pair = (np.eye(3, dtype="float32")[[0, 1, 2, 0]], CONTEXT[[0, 1, 0, 1]])
    compiled, eager = (kd.RBMModel(random_rbm(sparsity_target=0.2)) for _ in range(2))
    compiled.compile()
    eager.compile(run_eagerly=True)
    for model in compiled, eager:
        model.fit(pair, batch_size=2, verbose=0)
    eager.save(tmp_path / "model.keras")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    for model in compiled, copy:
        model.fit(pair, batch_size=2, verbose=0)
    for one, other, start in zip(
        *(each.trainable_weights for each in (compiled, copy, random_rbm())), strict=True
    ):
        np.testing.assert_allclose(one.numpy(), other.numpy(), atol=1e-4)
        assert (one.numpy() != start.numpy()).any()
    np.testing.assert_allclose(copy.predict(pair, verbose=0), compiled(pair), atol=1e-4)
    assert copy.evaluate(pair, verbose=0) == pytest.approx(compiled.evaluate(pair, verbose=0), 1e-3)


def test_it_stands_in_a_functional_model_and_in_a_loop_of_ones_own(tmp_path):
    rbm, inputs = kd.ConditionalRBM(2), [keras.Input((3,)), keras.Input((2,))]
    model, pair = keras.Model(inputs, rbm(inputs)), [np.eye(3)[:2], CONTEXT]
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(pair), rbm(pair)
    )
    with tf.GradientTape() as tape:
        loss = rbm.contrastive_divergence_loss(pair)
    assert all(each is not None for each in tape.gradient(loss, rbm.trainable_weights))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kd.ConditionalRBM(2, sampler=PersistentCD()), "cannot follow a context"),
        (lambda: kd.ConditionalRBM(2, centered=True), "drop `centered`"),
        (lambda: kd.ConditionalRBM(2)(np.zeros((4, 3))), "takes a pair"),
        (lambda: kd.DBN([kd.ConditionalRBM(2)])(np.zeros((4, 3))), "cannot stand in a DBN"),
        (lambda: random_rbm().free_energy((np.zeros((3, 3)), CONTEXT)), "as many rows"),
        (lambda: random_rbm().free_energy((np.full((2, 3), 9), CONTEXT)), r"inputs in \[0, 1\]"),
        (lambda: random_rbm().sample(5), "Expected an array"),
        (lambda: kd.log_partition(random_rbm()), "ConditionalRBM overrides"),
        (lambda: kd.RBMModel(random_rbm()).sample(2), "needs a context"),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises(kd.InputError, match=message):
        call()
