"""Deep belief networks as scikit-learn estimators."""

from keras_dbn.sklearn.imputer import DBNImputer
from keras_dbn.sklearn.outliers import DBNOutlierDetector
from keras_dbn.sklearn.supervised import DBNClassifier, DBNRegressor
from keras_dbn.sklearn.transformer import DBNTransformer

__all__ = ["DBNClassifier", "DBNImputer", "DBNOutlierDetector", "DBNRegressor", "DBNTransformer"]
