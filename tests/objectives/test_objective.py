import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Truth
from own_pieces import ByAutodiff, Level
from small_rbms import small_rbm

import keras_dbn as kd

X = np.eye(4, dtype="float32")


class Activity(kd.objectives.Objective):
    """It does not depend on the visible bias."""

    def losses(self, rbm, key, rows, draw):
        return tf.reduce_sum(rbm.hidden_field(rows) + rbm.hidden.bias, axis=1)


def test_the_update_is_the_gradient_of_the_rows_weighted_mean():
    rbm = small_rbm("bernoulli-bernoulli", objective=Activity(), centered=False)
    before, weights, model = Truth(rbm), np.float32([2, 0, 1, 5]), kd.RBMModel(rbm)
    model.compile(keras.optimizers.SGD(1.0))
    model.train_step((tf.constant(X), None, weights))
    after = Truth(rbm)
    np.testing.assert_allclose(before.kernel - after.kernel, np.tile(weights / 4, (4, 1)).T, 1e-5)
    np.testing.assert_allclose(before.hidden.bias - after.hidden.bias, 2, 1e-5)
    np.testing.assert_array_equal(before.visible.bias, after.visible.bias)


def test_an_objective_has_new_noise_in_each_update_and_shares_none_with_the_sampler():
    keys = []

    class Sampler(kd.samplers.ContrastiveDivergence):
        def step(self, rbm, key, *others):
            keys.append(key.numpy())
            return super().step(rbm, key, *others)

    class Objective(kd.objectives.Likelihood):
        def losses(self, rbm, key, *others):
            keys.append(key.numpy())
            return super().losses(rbm, key, *others)

    rbm = small_rbm("bernoulli-bernoulli", objective=Objective(), sampler=Sampler())
    for _ in range(2):
        rbm.contrastive_divergence_loss(X)
    assert len(set(keys)) == 4


def test_one_loss_for_the_whole_batch_is_refused_since_it_would_count_padding():
    class Mean(Activity):
        def losses(self, *arguments):
            return tf.reduce_mean(super().losses(*arguments))

    with pytest.raises(kd.InputError, match="one number for each row"):
        small_rbm("bernoulli-bernoulli", objective=Mean()).contrastive_divergence_loss(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "likelihood"}, "`objective` must be an instance of Objective"),
        ({"objective": Level()}, "Level needs Gaussian visible units"),
        ({"objective": Activity(), "sampler": kd.samplers.PersistentCD()}, "drop `sampler`"),
    ],
)
def test_an_objective_that_does_not_suit_is_refused(options, message):
    with pytest.raises(kd.InputError, match=message):
        kd.RBMLayer(3, **options)


@pytest.mark.parametrize("dtype", ["float32", "mixed_bfloat16"])
def test_autodiff_trains_in_keras_own_loop_on_batches_of_any_size(dtype):
    def trained(**options):
        model = kd.RBMModel(small_rbm("bernoulli-bernoulli", dtype=dtype, **options))
        model.compile()
        keras.Model.fit(
            model, tf.data.Dataset.from_tensor_slices(X).batch(3), shuffle=False, verbose=0
        )
        return model.rbm.kernel.numpy()

    np.testing.assert_allclose(trained(objective=ByAutodiff()), trained(), atol=1e-3)
