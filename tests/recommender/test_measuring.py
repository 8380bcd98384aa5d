import numpy as np
import pandas as pd
import pytest

import keras_dbn as kd
from keras_dbn.data import Ratings
from keras_dbn.export import Export
from keras_dbn.recommender.measuring import fit_and_score, split_by_user
from keras_dbn.recommender.ranking import ranking_measures
from keras_dbn.runs.results import history_frame
from keras_dbn_settings import Settings


def ratings_of(frame):
    ids = ("user", "item")
    text = frame.astype(dict.fromkeys(ids, "str"))
    return Ratings("films", text.astype(dict.fromkeys(ids, "category")))


@pytest.fixture
def noise():
    """100 users give random ratings to a random 40% of 50 films."""
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((100, 50)) < 0.4)
    rating = random.integers(1, 6, len(user)).astype(float)
    return pd.DataFrame({"user": user, "item": item, "rating": rating})


def test_changing_the_held_out_ratings_changes_no_prediction(noise):
    settings = Settings(pretrain_epochs=(20,), hidden_units=(16,), test_fraction=0.2, seed=0)
    first = fit_and_score(ratings_of(noise), None, settings)
    held = split_by_user(ratings_of(noise).frame, 0.2, "auto", 0)[1].index
    noise.loc[held, "rating"] = 10 - noise.loc[held, "rating"]
    second = fit_and_score(ratings_of(noise), None, settings)

    assert second.predictions["rating"].min() == 5
    np.testing.assert_array_equal(first.predictions["predicted"], second.predictions["predicted"])
    lists = [result.recommender.recommend_many(range(100)) for result in (first, second)]
    pd.testing.assert_frame_equal(*lists)
    assert first.metrics["test_rmse"] > 0.98 * first.predictions["rating"].std()
    assert first.metrics["precision_at_10"] == pytest.approx(4 / 34, abs=0.03)
    assert lists[0].astype({"item": int}).merge(noise).empty  # Held-out rows were seen too.


def test_clicks_beat_popularity_and_the_export_gives_the_reported_figures(tmp_path):
    random = np.random.default_rng(0)
    is_own_shelf = np.arange(200)[:, None] % 4 == np.arange(80) % 4
    user, item = np.nonzero(random.random((200, 80)) < np.where(is_own_shelf, 0.6, 0.02))
    clicks = ratings_of(pd.DataFrame({"user": user, "item": item})).frame
    kept, held = split_by_user(clicks, 0.25, "random", 0)
    result = fit_and_score(Ratings("kept", kept), Ratings("all", clicks), Settings(seed=0))
    assert f"Left out {len(kept):,} test rows" in result.notes[0]
    assert result.metrics["recall_at_10"] > 3 * result.metrics["baseline_popularity_recall_at_10"]
    assert list(result.predictions) == ["user", "item", "score"]

    histories = kept.astype("str").assign(place=kept.groupby("user").cumcount())
    padded = histories.pivot(index="user", columns="place", values="item").fillna("")
    export = Export.open(kd.export_saved_model(result.recommender, tmp_path))
    served = export.run("serving_default", {"item_ids": padded})["item_ids"]
    lists = pd.DataFrame({"user": padded.index.repeat(10), "item": served.ravel()})
    assert ranking_measures(lists, held).items() <= result.metrics.items()


def test_likes_log_their_error_in_each_epoch_and_are_scored_beside_always_like(noise):
    noise["rating"] = np.where(noise["item"] % 5 == 0, 2.0, 3.0)
    settings = Settings(like_threshold=3, pretrain_epochs=(40,), pretrain_rate=(0.5,), seed=0)
    result = fit_and_score(ratings_of(noise), None, settings)
    likes = history_frame(result.recommender.histories).query("stage == 'likes'")
    assert likes["epoch"].tolist() == list(range(1, 41))
    assert likes["mean_absolute_error"].iloc[-1] < likes["mean_absolute_error"].iloc[0] / 2
    share_disliked = np.mean(result.predictions["rating"] == 2)
    assert result.metrics["baseline_always_like_like_error"] == share_disliked
    assert result.metrics["test_like_error"] < share_disliked / 2
    assert result.metrics["test_rounded_like_error"] == 0


def test_the_model_and_the_biases_are_each_scored_on_all_the_test_rows(noise):
    test = pd.concat([noise[:30], pd.DataFrame({"user": [1000], "item": 1, "rating": 5.0})])
    settings = Settings(pretrain_epochs=(0,), hidden_units=(2,))
    result = fit_and_score(ratings_of(noise[1::2]), ratings_of(test), settings)
    rows = result.predictions
    biases = result.recommender.predict_from_biases(rows["user"], rows["item"])
    for who, answers in {"test": rows["predicted"], "baseline_biases": biases}.items():
        errors = answers - rows["rating"]
        assert result.metrics[f"{who}_rmse"] == pytest.approx(np.mean(errors**2) ** 0.5)
        assert result.metrics[f"{who}_mae"] == pytest.approx(errors.abs().mean())
    assert result.notes[-1].startswith("1 test rows have a user or an item that training never")


def test_an_ordered_split_holds_each_users_last_rows_but_never_the_only_one():
    rows = pd.DataFrame({"user": list("abaaca"), "item": range(6)})
    assert split_by_user(rows, 0.5, "ordered", 0)[1]["item"].tolist() == [3, 5]
    assert split_by_user(rows, 0.99, "random", 0)[0]["user"].sort_values().tolist() == list("abc")


def test_a_split_takes_integer_ids_under_any_index():
    rows = pd.DataFrame({"user": [1, 1, 2, 2], "item": range(4)}, index=[5, 5, 5, 0])
    assert split_by_user(rows, 0.5, "ordered", 0)[1]["item"].tolist() == [1, 3]


def test_repeats_are_dropped_before_the_split_and_nothing_need_be_held_out():
    clicks = ratings_of(pd.DataFrame({"user": [1] * 4, "item": [7] * 4}))
    result = fit_and_score(clicks, None, Settings(pretrain_epochs=(0,)))
    assert "leaves out 3" in result.notes[0]
    assert result.metrics == {}
    assert result.predictions.empty and history_frame(result.recommender.histories).empty


def test_several_layers_and_a_test_file_of_training_rows_are_refused(noise):
    with pytest.raises(kd.InputError, match="`hidden_units` lists 2"):
        fit_and_score(ratings_of(noise), None, Settings(hidden_units=(8, 4)))
    with pytest.raises(kd.InputError, match="`test_dataset`"):
        fit_and_score(ratings_of(noise), ratings_of(noise), Settings())
