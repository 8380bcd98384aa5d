import numpy as np
import pandas as pd
import pytest

from keras_dbn.recommender.ranking import ranking_measures


def pairs(**items_by_user):
    rows = [(user, item) for user, items in items_by_user.items() for item in items]
    return pd.DataFrame(rows, columns=["user", "item"])


def test_measures_match_a_case_on_paper():
    # Ann's hit in place 3 is past k, Bo's list is short, Cy has none, and Di is not tested.
    lists = pairs(ann="abc", bo="a", di="ab")
    measures = ranking_measures(lists, pairs(ann="bcd", bo="aa", cy="a"), k=2)
    second = 1 / np.log2(3)
    assert measures == pytest.approx(
        {
            "precision_at_2": (1 / 2 + 1 / 2 + 0) / 3,
            "recall_at_2": (1 / 3 + 1 + 0) / 3,
            "ndcg_at_2": (second / (1 + second) + 1 + 0) / 3,
        }
    )


def test_no_hits_give_zeros_and_unused_categories_are_not_users():
    relevant = pairs(ann="a", bo="b").astype("category")[:1]
    assert set(ranking_measures(pairs(ann="z"), relevant).values()) == {0}
    assert ranking_measures(pairs(ann="a"), relevant)["recall_at_10"] == 1
