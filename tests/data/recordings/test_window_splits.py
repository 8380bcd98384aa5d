import numpy as np
import pandas as pd
import pytest

from keras_dbn.data import split_rows
from keras_dbn.data.recordings.cutting import Layout, Windows
from keras_dbn.data.splits import cross_validation_rows
from keras_dbn.errors import InputError

RULES = {"stratify": True, "seed": 0}


def windows(hop=3, copies=False, **classes):
    """Each sample's value is its own number, unless the recordings are `copies` in pairs."""
    files = [(f"{name}/{at}", each) for name in classes for at, each in enumerate(classes[name])]
    parts = pd.DataFrame(files, columns=["file", "length"]).assign(start=0)
    parts["offset"] = parts["length"].cumsum() - parts["length"]
    samples = np.arange(parts["length"].sum(), dtype="f4")[:, None]
    samples = samples % (len(samples) // 2) if copies else samples
    x = Windows.cut(samples, parts, Layout(20, hop, ["0"], [], None))
    return x, x.places["file"].str[0].to_numpy(object)


def are_apart(x, *parts):
    samples = np.concatenate([np.unique(x[rows]) for rows in parts])
    return len(samples) == len(np.unique(samples))


def files(x, rows):
    return set(x.places["file"].iloc[rows])


@pytest.mark.parametrize("how", ["auto", "random", "ordered"])
@pytest.mark.parametrize("hop", [1, 3, 19, 20, 27])
def test_no_sample_is_on_two_sides(how, hop):
    x, y = windows(hop, a=[500], b=[300, 200, 25], c=[90] * 7, d=[20] * 4)
    kept, test, _ = split_rows(x, y, 0.2, how=how, **RULES)
    train, validation, _ = split_rows(x, y, 0.2, how=how, rows=kept, **RULES)
    assert are_apart(x, train, validation, test)
    assert all(set(y[rows]) == set("abcd") for rows in (train, validation, test))
    folds = cross_validation_rows(x, y, 3, how=how, rows=kept, **RULES)
    assert len(folds) == 3 and all(are_apart(x, fold.kept, fold.held, test) for fold in folds)
    assert all(set(y[fold.kept]) == set("abcd") for fold in folds)
    held = np.concatenate([fold.held for fold in folds])
    assert len(held) == len(set(held))


def test_a_class_of_few_recordings_gives_their_latest_parts_and_one_of_many_gives_whole_ones():
    x, y = windows(10, a=[1000, 500], b=[100] * 10)
    kept, held, note = split_rows(x, y, 0.2, **RULES)
    assert files(x, kept) & files(x, held) == {"a/0", "a/1"} and len(files(x, held)) == 4
    first = [x.places.iloc[rows].query("file == 'a/0'")["start"] for rows in (kept, held)]
    assert (first[0].max(), first[1].min(), first[1].max()) == (770, 790, 980)
    assert "The 2 that overlap them are not used" in note
    assert files(x, split_rows(x, y, 0.2, stratify=True, seed=1).held) != files(x, held)


def test_split_chooses_between_whole_recordings_and_latest_parts():
    x, y = windows(a=[200] * 2, b=[200] * 6)
    assert len(files(x, split_rows(x, y, 0.2, how="random", **RULES).held)) == 2
    assert len(files(x, split_rows(x, y, 0.2, how="ordered", **RULES).held)) == 8


def test_without_labels_each_folder_gives_its_share():
    x, y = windows(**{name: [200] for name in "abcdef"})
    assert set(y[split_rows(x, None, 0.2, **RULES).held]) == set("abcdef")


def test_copies_of_a_recording_stay_together():
    x, y = windows(copies=True, a=[60] * 20)
    assert are_apart(x, *split_rows(x, y, 0.3, **RULES)[:2])


def test_unlabelled_recordings_are_kept():
    x, y = windows(a=[200], b=[200])
    y[y == "b"] = None
    kept, held, _ = split_rows(x, y, 0.2, **RULES)
    assert files(x, held) == {"a/0"} and sum(pd.isna(y[kept])) == sum(pd.isna(y))


def test_a_stretch_is_tested_after_training_on_earlier_ones():
    x, y = windows(a=[1000])
    folds = cross_validation_rows(x, y, 4, **RULES)
    assert all(x[fold.kept].max() < x[fold.held].min() for fold in folds)
    assert {len(fold.held) for fold in folds} <= {64, 65} and folds[-1].held[-1] == len(x) - 1


def test_recordings_that_cannot_be_divided_are_refused():
    x, y = windows(a=[39], b=[30])
    with pytest.raises(InputError, match="too few and too short to hold any out"):
        split_rows(x, y, 0.2, **RULES)
    with pytest.raises(InputError, match="too short to make 3 `folds`"):
        cross_validation_rows(x, y, 3, **RULES)
