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
        lambda x: pd.DataFrame(x).assign(id=[np.nan, *range(len(x) - 1)], gap=np.nan),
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
    assert order.time_order(table.sample(frac=1, random_state=0)) == ({}, None)


@pytest.mark.parametrize(
    "columns",
    [
        lambda days: {"YYYY": days.year, "MM": days.month, "DD": days.day},
        lambda days: {"year": days.year, "doy": days.day_of_year},
        lambda days: {"timestamp": days.as_unit("s").astype("int64")},
        lambda days: {"when": days[[1, 0, *range(2, 500)]]},
    ],
)
def test_other_ways_of_writing_a_time_split_by_it_too(columns):
    table = pd.DataFrame(columns(pd.date_range("2023-01-01", periods=500)))
    assert split_rows(table, None, 0.2, stratify=False, seed=0).held.min() == 400


def test_a_persons_id_groups_even_if_a_few_labels_differ():
    y = (DISTINCT[ORIGINALS, 0] > 0) ^ (np.arange(200) % 20 == 0)
    names = pd.Series([f"{chr(97 + at % 26)}{chr(97 + at // 26)}" for at in ORIGINALS])
    assert grouping_id(names.to_frame("donor"), y * 1, are_classes=True) == "donor"


def test_a_sensor_drifts_but_rows_that_are_sorted_by_kind_do_not():
    noise = np.random.default_rng(2).normal(size=(900, 5))
    assert order.drifts(scipy.signal.lfilter([1], [1, -0.97], noise, axis=0))
    assert order.drifts(pd.DataFrame((10 * noise.cumsum(axis=0)).astype(int)))
    assert not order.drifts(noise)
    assert not order.drifts(noise + 5 * (np.arange(900) // 300)[:, None])


def test_few_shuffled_rows_of_separate_clusters_do_not_drift():
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(200, 4)) + 4 * (np.arange(200) % 2)[:, None]
    assert not any(order.drifts(generator.permutation(rows)) for _ in range(50))
    assert order.drifts(generator.normal(size=(100, 4)).cumsum(axis=0))


@pytest.mark.parametrize(
    ("name", "is_constant", "groups"),
    [
        ("patient_id", True, True),
        ("subject", True, True),
        ("store_customerid", True, True),
        ("productid", True, False),
        ("patient_age", True, False),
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
