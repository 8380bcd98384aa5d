import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd

GPUS = tf.config.list_physical_devices("GPU")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not GPUS, reason="needs a GPU")]

GENERATOR = np.random.default_rng(0)
Y = GENERATOR.integers(4, size=1001)
X = (np.repeat(np.eye(4, dtype=bool), 8, axis=1)[Y] ^ (GENERATOR.random((1001, 32)) < 0.05)) * 1.0


def trained(**options):
    model = kd.RBMModel(kd.BernoulliRBM(16, seed=0, **options))
    model.compile()
    return model, model.fit(X, epochs=10, batch_size=20, verbose=0).history["loss"][-1]


@pytest.mark.parametrize(
    "options",
    [{}, {"sampler": kd.samplers.PersistentCD()}, {"dtype": "mixed_bfloat16"}],
    ids=["CD", "PCD", "bfloat16"],
)
def test_an_rbm_trains_on_the_gpu_as_well_as_on_the_cpu(options):
    with tf.device("CPU:0"):
        _, expected = trained(**options)
    model, loss = trained(**options)
    assert "GPU" in model.rbm.kernel.value.device
    assert model.rbm.kernel.dtype == "float32"
    assert loss == pytest.approx(expected, rel=0.1)


def test_a_stack_is_pretrained_and_tuned_on_all_the_gpus():
    with tf.distribute.MirroredStrategy().scope():
        sampler = kd.samplers.PersistentCD(num_chains=10 * len(GPUS))
        dbn = kd.DBN([kd.BernoulliRBM(16, sampler=sampler, seed=0), kd.BernoulliRBM(8, seed=1)])
        kd.DBNPretrainer(dbn).fit(X, epochs=10, batch_size=24, verbose=0)
        model = dbn.to_classifier(4, dropout=0.1, optimizer=keras.optimizers.Adam(0.01))
    history = kd.fit(model, X, Y, epochs=10, batch_size=24, validation_split=0.2, verbose=0)
    assert history.history["val_accuracy"][-1] > 0.97
