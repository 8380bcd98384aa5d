import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf
from small_rbms import small_rbm

import keras_dbn as kd

X = np.float32([[1, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0]])
GAPPY = np.where(np.eye(3, 4), np.nan, X)


@pytest.fixture(scope="module")
def model():
    model = kd.RBMModel(small_rbm("bernoulli-bernoulli"))
    model.compile()
    return model


@pytest.mark.parametrize(
    "values",
    [
        np.ma.masked_array(X, np.isnan(GAPPY)),
        pd.DataFrame(GAPPY).astype("Int64"),
        scipy.sparse.coo_array(GAPPY),
    ],
    ids=["masked", "nullable frame", "sparse"],
)
def test_every_method_finds_the_gaps_that_fit_does(model, values):
    for method in (model.impute, model.reconstruct, model.rbm.free_energy):
        np.testing.assert_allclose(method(values), method(GAPPY), atol=1e-6)
    np.testing.assert_allclose(model.predict(values, verbose=0), model(GAPPY), atol=1e-6)
    with pytest.raises(kd.InputError, match="missing values"):
        kd.log_likelihood(model, values)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (scipy.sparse.csr_array(255 * X), "0 to 255"),
        (X[:0], "no rows"),
    ],
)
def test_predict_refuses_what_it_cannot_answer(model, x, message):
    with pytest.raises(kd.InputError, match=message):
        model.predict(x, verbose=0)


def test_a_graph_does_not_cut_wide_rows_into_more_rows(model):
    wide = tf.constant(np.hstack([X, X]))
    with pytest.raises(kd.InputError, match="rows of 4 values"):
        tf.function(model, autograph=False)(wide)
    any_width = tf.function(model, input_signature=[tf.TensorSpec([None, None])])
    np.testing.assert_allclose(any_width(X), model(X), atol=1e-6)
    with pytest.raises(tf.errors.InvalidArgumentError, match="reshape"):
        any_width(wide)


def test_a_weight_for_each_value_is_refused(model):
    with pytest.raises(kd.InputError, match="one `sample_weight` for each row"):
        model.fit(X, sample_weight=X, verbose=0)
