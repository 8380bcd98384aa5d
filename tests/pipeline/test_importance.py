from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from keras_dbn.data import Examples
from keras_dbn.encoding import Quantities
from keras_dbn.pipeline import importance
from keras_dbn.tasks import Regress


def importances(x, y, function, image_shape=None):
    """Returns those of a model that is a known function, and the cells that it was given."""
    cells = []

    def answers(rows, keep):
        cells.append(rows.size)
        return {"value": function(rows)}

    encoder = SimpleNamespace(image_shape=image_shape)
    fitted = SimpleNamespace(
        task=Regress(), encoder=encoder, targets=Quantities.fit(y), answers=answers
    )
    return *importance.importances(fitted, Examples("held", x, y), seed=0), sum(cells)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_matrix])
def test_importance_is_the_rise_in_rmse_in_the_targets_units(kind):
    x = np.random.default_rng(0).normal(size=(2000, 3))
    y, before = x @ [0, 10, 30], x.copy()
    y[:5] = np.nan
    table, notes, _ = importances(kind(x), y, lambda rows: rows @ [0, 10, 30])
    assert (table["column"].tolist(), notes) == ([2, 1, 0], [])
    # The difference of two independent standard normals has a spread of root 2.
    assert table["importance"].tolist() == pytest.approx([30 * 2**0.5, 10 * 2**0.5, 0], rel=0.05)
    assert 0 < table["spread"][0] < 2
    np.testing.assert_array_equal(x, before)


def test_a_target_with_small_numbers_counts_as_much_as_another():
    x = np.random.default_rng(0).normal(size=(1000, 2))
    table, *_ = importances(x, x * [1e6, 1], lambda rows: rows * [1e6, 1])
    assert table["importance"].tolist() == pytest.approx([1, 1], rel=0.1)


def test_a_wide_table_costs_little_and_its_interacting_columns_are_found():
    x = np.random.default_rng(0).normal(size=(300, 3000))

    def product(rows):
        return rows[:, 7] * rows[:, 2900]

    table, (note,), cells = importances(x, product(x), product)
    assert set(table["column"][:2]) == {7, 2900}
    assert "20 of 3,000 columns" in note
    assert cells < 1e8  # Shuffling each column once would take 27 times that.


def test_pixels_are_not_columns():
    x = np.random.default_rng(0).random((9, 4))
    assert importances(x, x[:, 0], pd.DataFrame, image_shape=(2, 2, 1)) == (None, [], 0)
