import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.sparse

from keras_dbn.columns.ids import grouping_id
from keras_dbn.data import order, split_rows
from keras_dbn.data.copies import first_copies

RANDOM = np.random.default_rng(0)
DISTINCT = RANDOM.normal(size=(40, 6)).round(2)
ORIGINALS = RANDOM.permutation(200) % 40


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        scipy.sparse.csr_array,
        lambda x: (
            (x > 0).astype(np.uint8).repeat(3, axis=1).reshape(-1, 3, 6) * 9
            + x[:, None].astype(np.uint8)
        ),
        lambda x: pd.DataFrame(x).assign(id=np.arange(len(x)), gap=np.nan),
    ],
)
def test_copies_stay_on_one_side(form):
    kept, held, note = split_rows(form(DISTINCT[ORIGINALS]), None, 0.2, stratify=False, seed=0)
    assert len(held) == 40
    assert set(ORIGINALS[kept]).isdisjoint(ORIGINALS[held])
    assert "(160 in all)" in note


def test_groups_that_share_a_copied_row_are_held_together():
    x = DISTINCT[[0, *range(39)]]
    groups = np.arange(40) % 10
    for seed in range(8):
        held = split_rows(x, None, 0.4, groups=groups, stratify=False, seed=seed).held
        assert (0 in held) == (1 in held) == (11 in held)


@pytest.mark.parametrize("shape", [(500, 3), (500, 6), (60, 2)])
def test_rows_that_repeat_because_there_are_few_values_are_left_alone(shape):
    x = np.random.default_rng(1).integers(3, size=shape)
    assert (first_copies(x) == np.arange(len(x))).all()


@pytest.mark.parametrize("months", ["%m", "%B"])
def test_a_time_in_several_columns_is_a_time(months):
    times = pd.date_range("2023-12-25", periods=400, freq="h")
    parts = {"Hour": times.hour, "day": times.day, "Year": times.year}
    table = pd.DataFrame(
        parts | {"month": times.strftime(months), "day_of_week": times.day_of_week}
    )
    _, held, note = split_rows(table, None, 0.2, stratify=False, seed=0)
    assert held.tolist() == list(range(320, 400))
    assert "Year, month, day, Hour" in note
    assert order.time_order(table.sample(frac=1, random_state=0)) == ([], None)


def test_a_sensor_drifts_but_rows_that_are_sorted_by_kind_do_not():
    noise = np.random.default_rng(2).normal(size=(900, 5))
    assert order.drifts(scipy.signal.lfilter([1], [1, -0.97], noise, axis=0))
    assert not order.drifts(noise)
    assert not order.drifts(noise + 5 * (np.arange(900) // 300)[:, None])


@pytest.mark.parametrize(
    ("name", "is_constant", "groups"),
    [
        ("patient_id", True, True),
        ("subject", True, True),
        ("patient_id", False, False),
        ("shop_id", True, False),
        ("age", True, False),
    ],
)
def test_an_id_within_which_the_target_hardly_changes_is_a_group(name, is_constant, groups):
    table = pd.DataFrame({name: 100 + ORIGINALS})
    values = DISTINCT[ORIGINALS, :1] if is_constant else np.sin(np.arange(200))[:, None]
    assert (grouping_id(table, values, are_classes=False) == name) == groups
    assert (grouping_id(table, (values[:, 0] > 0) * 1, are_classes=True) == name) == groups
