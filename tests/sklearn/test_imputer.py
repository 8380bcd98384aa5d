import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.utils import estimator_checks

import keras_dbn as kd
from keras_dbn.export import Export
from keras_dbn.sklearn import DBNImputer, DBNTransformer

BRIEF = DBNImputer([8], pretrain_epochs=1, batch_size=1000)


@pytest.fixture
def eager():
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@estimator_checks.parametrize_with_checks([BRIEF])
def test_scikit_learns_check_passes(estimator, check, eager):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_a_check_that_check_estimator_leaves_out_passes(check, eager):
    check("DBNImputer", BRIEF)


def test_an_array_is_filled_from_its_other_columns_and_an_empty_one_is_named(tmp_path):
    generator = np.random.default_rng(0)
    first = generator.uniform(-3, 3, 300)
    truth = np.c_[first, first**2, np.full(300, np.nan)]
    x = truth.copy()
    x[:60, 1] = np.nan
    imputer = DBNImputer(random_state=0).fit(x)
    with pytest.warns(UserWarning, match="saw no values in them.*: 2"):
        filled = imputer.transform(x)
    np.testing.assert_array_equal(filled[60:], x[60:])
    assert np.std(filled[:60, 1] - truth[:60, 1]) < 0.3 * truth[:, 1].std()
    assert Export.open(kd.export_saved_model(imputer, tmp_path)).signatures == ["impute"]


def test_a_transformer_trains_only_the_stack():
    table = pd.DataFrame({"a": np.arange(30) % 7, "b": np.arange(30) % 4})
    assert not DBNTransformer([4], pretrain_epochs=1).fit(table).fitted_.machines
