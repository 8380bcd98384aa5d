"""The estimator that learns features without labels."""

from typing import Any, Self

from keras_dbn.errors import InputError
from keras_dbn.sklearn.estimator import DBNEstimator
from keras_dbn.sklearn.parameters import with_arguments
from keras_dbn.tasks import Autoencode, Unsupervised
from keras_dbn_settings import ONLY_FOR_CLASSIFIERS

_TASKS = (Unsupervised.name, Autoencode.name)


@with_arguments(
    without=["labeled_rows", "members", *ONLY_FOR_CLASSIFIERS],
    task=(Unsupervised.name, '"autoencode" also fine-tunes the stack to rebuild its inputs.'),
)
class DBNTransformer(DBNEstimator):
    """Pretrains a stack of RBMs, and gives its features.

    `X` is an array, images, a sparse matrix or a data frame, unscaled and with any gaps. An
    argument that is None is chosen from the data. The fine-tuning arguments are for autoencoders.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains on `X` alone."""
        if self.task not in _TASKS:
            raise InputError(
                f"task must be {' or '.join(_TASKS)}, not {self.task!r}. To learn from labels, use "
                "DBNClassifier or DBNRegressor, which also have `transform`."
            )
        self._fit(X, None, self.task)
        return self
