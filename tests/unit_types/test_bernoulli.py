import numpy as np
import pytest
import tensorflow as tf

from keras_dbn.unit_types import Bernoulli


@pytest.mark.parametrize("field", [-np.inf, -3e38, -20, -1, 0, 1, 20, 3e38])
def test_the_log_partition_is_the_softplus_and_its_slope_is_the_mean(field):
    units, field = Bernoulli(), tf.constant([[field]], tf.float32)
    units.attach(1, "float32", {"initializer": "zeros"})
    with tf.GradientTape() as tape:
        tape.watch(field)
        value = units.log_partition(field)
    np.testing.assert_allclose(value, np.logaddexp(0, field[0]), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(tape.gradient(value, field), units.mean(field), rtol=1e-5)
