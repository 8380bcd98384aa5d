import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side
from own_pieces import ByAutodiff
from small_rbms import EVERY, small_rbm

import keras_dbn as kd
from keras_dbn.layers import shortcut
from keras_dbn.samplers import ContrastiveDivergence, PersistentCD

OPTIONS = {
    "plain": {"centered": False},
    "centred": {},
    "sparse": {"sparsity_target": 0.1, "kernel_regularizer": keras.regularizers.L2(0.25)},
    "sampled": {"sparsity_target": 0.1, "sampler": ContrastiveDivergence(sample_positive=True)},
    "persistent": {"sampler": PersistentCD(num_chains=9)},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("name", EVERY)
def test_the_shortcut_gives_the_loss_and_the_step_of_autodiff(name, options):
    fused, plain = small_rbm(name, **options), small_rbm(name, objective=ByAutodiff(), **options)
    assert shortcut.applies_to(fused)
    assert not shortcut.applies_to(plain)
    x, weights = Side(fused.visible).rows(6), np.float32([2, 0, 1, 0.5, 3, 1])
    if fused.chains is None:
        x[::2, 0] = np.nan

    losses = [rbm.contrastive_divergence_loss(x, weights).numpy() for rbm in (fused, plain)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)
    for rbm in (fused, plain):
        model = kd.RBMModel(rbm)
        model.compile(keras.optimizers.SGD(0.1))
        model.train_step((tf.constant(x), None, weights))
    for one, other in zip(fused.weights, plain.weights, strict=True):
        np.testing.assert_allclose(one.numpy(), other.numpy(), atol=2e-5, err_msg=one.path)
