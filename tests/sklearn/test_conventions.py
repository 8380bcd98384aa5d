import inspect

import pytest
import tensorflow as tf
from sklearn.base import clone
from sklearn.utils import estimator_checks

from keras_dbn.sklearn import DBNClassifier, DBNOutlierDetector, DBNRegressor, DBNTransformer
from keras_dbn_settings import Settings

BRIEF = {"pretrain_epochs": 1, "batch_size": 1000, "validation_rows": 0, "gibbs_steps": 1}
TUNED = {"finetune_epochs": 2, "finetune_rate": 0.1, "dropout": 0.0, **BRIEF}
ESTIMATORS = [
    DBNClassifier([16], **TUNED),
    DBNRegressor([16], **TUNED),
    DBNTransformer([16], **BRIEF),
    DBNOutlierDetector([16], **BRIEF),
]
SCORED = (estimator_checks.check_classifiers_train, estimator_checks.check_regressors_train)


@pytest.fixture
def eager():
    """A fit of three steps is quicker without tracing."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_check_passes(estimator, check, request):
    if check.func in SCORED or getattr(check.func, "func", None) in SCORED:
        estimator = clone(estimator).set_params(finetune_epochs=30)
    else:
        request.getfixturevalue("eager")
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_a_check_that_check_estimator_leaves_out_passes(check, eager):
    check("DBNTransformer", ESTIMATORS[2])


@pytest.mark.parametrize("kind", [DBNClassifier, DBNOutlierDetector, DBNRegressor, DBNTransformer])
def test_the_arguments_have_the_names_and_defaults_of_the_flags(kind):
    defaults = {name: each.default for name, each in inspect.signature(kind).parameters.items()}
    assert all(f"\n    {name}: " in kind.__doc__ for name in defaults)
    assert (defaults.pop("random_state"), defaults.pop("verbose")) == (None, 0)
    assert defaults.pop("task", "unsupervised") == "unsupervised"
    assert defaults.items() <= vars(Settings()).items()


def test_an_argument_of_another_estimator_is_refused():
    with pytest.raises(TypeError, match=r"DBNRegressor.*'output_activation'"):
        DBNRegressor(output_activation="sigmoid")
