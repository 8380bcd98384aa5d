import json
import tracemalloc

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_dbn as kd
from keras_dbn.export import Export
from keras_dbn.formats import FORMAT
from keras_dbn.recommender import RBMRecommender, machines
from keras_dbn.recommender.blend import held_for_blend
from keras_dbn.recommender.interactions import Interactions
from keras_dbn.recommender.machine_training import OrdinalDecay, train
from keras_dbn.recommender.plans import Options, plan_for
from keras_dbn.recommender.predictor import Predictor
from keras_dbn_cli import recommend

FILMS = np.array([f"{number:05}" for number in range(60)])  # Group `g` loves films 20g to 20g + 19.
GEM = "gem"


def user_id(number):
    return 1000 + 7 * number


@pytest.fixture(scope="module")
def tastes():
    """300 users in three groups rate 30% of 60 films. Five of group 0 also give one more a 5."""
    random = np.random.default_rng(0)
    user, film = np.nonzero(random.random((300, 60)) < 0.3)
    rating = np.where(user % 3 == film // 20, 4.5, 2) + random.normal(0, 0.5, len(user))
    rows = pd.DataFrame(
        {"user": user_id(user), "item": FILMS[film], "rating": rating.round().clip(1, 5)}
    )
    held = random.random(len(rows)) < 0.2
    gems = pd.DataFrame({"user": user_id(np.arange(0, 15, 3)), "item": GEM, "rating": 5.0})
    return pd.concat([rows[~held], gems]), rows[held]


@pytest.fixture(scope="module")
def fitted(tastes):
    rows = tastes[0]
    return RBMRecommender(seed=0).fit(rows["user"], rows["item"], rows["rating"])


@pytest.fixture(scope="module")
def export(fitted, tmp_path_factory):
    return Export.open(kd.export_saved_model(fitted, tmp_path_factory.mktemp("export")))


def history_of(tastes, user):
    return tastes[0][tastes[0]["user"] == user]


def untrained(*columns, **options):
    """Returns a recommender whose RBMs have no trained weights, which saves compiling."""
    return RBMRecommender(epochs=0, hidden_units=2, **options).fit(*columns)


def test_predictions_lie_on_the_scale_and_beat_each_films_mean(fitted, tastes):
    rows, held = tastes
    predicted = fitted.predict(held["user"], held["item"])
    film_means = held["item"].map(rows.groupby("item")["rating"].mean())
    assert predicted.min() >= 1 and predicted.max() <= 5
    assert np.std(predicted - held["rating"]) < 0.7 * np.std(film_means - held["rating"])
    assert list(fitted.histories) == ["user_ratings", "item_ratings", "interactions"]


def test_gaps_are_not_read_as_dislikes(fitted):
    alike = user_id(np.arange(15, 300, 3))
    assert fitted.predict(alike, [GEM] * len(alike)).mean() > 3.7


def test_an_unrated_items_weights_get_no_update_from_that_user():
    data = Interactions.of(["a", "a", "b"], [0, 1, 2], [1, 2, 2])
    machine = Predictor(data, Options()).machines["user_ratings"]
    machine.codes = machine.codes[:1]
    weights = []

    def keep(*_):
        weights.append(np.c_[machine.rbm.kernel.numpy(), machine.rbm.visible.bias.numpy()])

    watch = keras.callbacks.LambdaCallback(on_train_begin=keep, on_train_end=keep)
    options = Options(hidden_units=4, epochs=20, learning_rate=0.1, weight_decay=0, gibbs_steps=2)
    plan = plan_for(machine.stage, machine.codes, machine.levels, options)
    train(machine, plan, seed=0, callbacks=[watch], checkpoint_dir=None, verbose=0)
    assert (weights[0] != weights[1]).any(axis=1).tolist() == [True] * 4 + [False] * 2


def test_a_trend_over_the_levels_decays_a_quarter_as_fast_as_the_rest():
    kernel = tf.Variable([[-1.0, 1], [0, -2], [1, 1]])
    with tf.GradientTape() as tape:
        loss = OrdinalDecay(0.5, levels=3)(kernel)
    np.testing.assert_allclose(tape.gradient(loss, kernel), kernel * [0.5, 2], atol=1e-6)


def test_lists_hold_every_unseen_item_and_no_seen_one(fitted, tastes):
    history = history_of(tastes, user_id(0))
    found = fitted.recommend(user_id(0), k=1000)
    assert sorted(found["item"]) == sorted({*FILMS, GEM} - {*history["item"]})
    assert found["score"].is_monotonic_decreasing
    again = fitted.recommend_from_history(history["item"], history["rating"], k=1000)
    pd.testing.assert_frame_equal(again, found)


def test_opposite_ratings_of_the_same_films_give_different_lists(fitted):
    films = [*FILMS[:6], *FILMS[20:26]]
    for ratings, loved in (([5] * 6 + [1] * 6, FILMS[:20]), ([1] * 6 + [5] * 6, FILMS[20:40])):
        assert fitted.recommend_from_history(films, ratings)["item"].isin(loved).sum() >= 8


def test_opposite_tastes_are_learnt_from_forty_users_with_a_few_ratings_each():
    random = np.random.default_rng(0)
    user, film = np.nonzero(random.random((40, 20)) < 0.22)
    rating = np.where(user % 2 == film % 2, 1, -2) + random.integers(2, size=len(user))
    recommender = RBMRecommender(seed=0).fit(user, film, rating)
    for ratings, parity in (([2, -2] * 3, 0), ([-2, 2] * 3, 1)):
        found = recommender.recommend_from_history(range(6), ratings, k=5)
        assert (found["item"] % 2 == parity).sum() >= 4


def test_few_items_with_many_ratings_each_beat_the_biases_also_once_saved(tmp_path):
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((1500, 20)) < 0.6)
    taste = random.normal(0, 0.7, (1500, 2)) @ random.normal(0, 0.7, (2, 20))
    rating = random.normal(3.5 + taste[user, item], 0.7).round().clip(1, 5)
    held = random.random(len(user)) < 0.2
    recommender = RBMRecommender(hidden_units=16, seed=0)
    recommender.fit(user[~held], item[~held], rating[~held]).save(tmp_path / "saved")
    pairs = user[held], item[held]
    predicted, biases = recommender.predict(*pairs), recommender.predict_from_biases(*pairs)
    assert np.std(predicted - rating[held]) < 0.9 * np.std(biases - rating[held])
    np.testing.assert_array_equal(
        RBMRecommender.load(tmp_path / "saved").predict(*pairs), predicted
    )


def test_a_level_whose_only_rating_is_held_for_the_blend_does_no_harm():
    user, item = np.nonzero(np.ones((250, 4)))
    user, rating = user_id(user), 1.0 + item
    rating[held_for_blend(Interactions.of(user, item, rating).matrix(rating).T.tocsr())[0]] = 5
    recommender = RBMRecommender(epochs=1, hidden_units=2, seed=0).fit(user, item, rating)
    assert np.isfinite(recommender.fitted.machines["user_ratings"].rbm.visible.bias).all()
    assert recommender.predict(user[:4], item[:4]) == pytest.approx([1, 2, 3, 4], abs=0.2)


def test_many_recommenders_draw_no_warning_of_retracing(caplog):
    for _ in range(6):
        untrained([1, 1, 2], [1, 2, 3]).recommend(1)
    assert "retracing" not in caplog.text


def test_groups_are_learnt_from_three_clicks_a_user():
    is_own_shelf = np.arange(300)[:, None] % 3 == np.arange(30) % 3
    chances = np.where(is_own_shelf, 0.25, 0.02)
    user, item = np.nonzero(np.random.default_rng(0).random((300, 30)) < chances)
    lists = RBMRecommender(seed=0).fit(user, item).recommend_many(np.unique(user), k=3)
    assert (lists["user"] % 3 == lists["item"] % 3).mean() > 0.85


def test_a_new_user_is_served_from_three_ratings_or_none(fitted, tastes):
    assert fitted.recommend_from_history(FILMS[40:43], [5, 5, 5])["item"].isin(FILMS[40:]).sum() > 5
    popular = fitted.recommend_from_history([])
    counts = tastes[0]["item"].value_counts()
    assert counts[popular["item"]].tolist() == counts.tolist()[:10]
    with pytest.warns(UserWarning, match="unknown.*'nothing'"):
        pd.testing.assert_frame_equal(fitted.recommend_from_history(["nothing"], [5]), popular)
    with pytest.warns(UserWarning, match="1001 is unknown"):
        pd.testing.assert_frame_equal(fitted.recommend(1001), popular)


def test_each_list_goes_to_its_own_user_across_batches(monkeypatch):
    monkeypatch.setattr(machines, "BATCH_CELLS", 1)
    lists = untrained(["a", "b"], ["x", "y"]).recommend_many(["b", "a"])
    assert lists[["user", "item"]].to_numpy().tolist() == [["b", "x"], ["a", "y"]]


def test_unknown_ids_get_the_biases_of_those_that_are_known():
    recommender = untrained(["a", "b"], ["x", "y"], [1, 5])
    # Each side's offset solves offset = (2 - offset) / (1 + 5).
    predicted = recommender.predict(["new", "b", "new"], ["new", "new", "x"])
    np.testing.assert_allclose(predicted, [3, 3 + 2 / 7, 3 - 2 / 7])


def test_ids_match_by_their_text_and_come_back_as_given():
    assert untrained(["007", 7], [10**18 + 1, 5]).recommend("7")["item"].tolist() == [10**18 + 1]


def test_the_last_row_of_a_repeated_pair_counts():
    assert Interactions.of([1, 2, 1], ["x", "x", "x"], [1, 2, 3]).rating.tolist() == [3, 2]


def test_one_rating_value_is_predicted_as_it_is():
    recommender = untrained([1, 2], [1, 2], [4, 4])
    assert recommender.predict([1], [2]).tolist() == [4]
    assert recommender.recommend_from_history([1], [2])["item"].tolist() == [2]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (([1, 2], [1]), {}, "`users` has 2 and `items` has 1"),
        (([], []), {}, "at least one"),
        (([1, None], [1, 2]), {}, "some are empty"),
        ((np.eye(2), [1, 2]), {}, "one sequence"),
        (([[1, 2]], [1]), {}, "a string or a number"),
        (([1], {7: 5}), {}, "not a dict"),
        (([1], [1], ["good"]), {}, "must be numbers"),
        (([1], [1], [np.nan]), {}, "must be finite"),
        (([1], [1]), {"like_threshold": 3}, "ratings are none"),
        (([1, 2], [1, 1], [4, 5]), {"like_threshold": 3}, "are 4 to 5"),
        (([1], [1]), {"momentum": 1}, "`momentum` must be"),
        (([1], [1]), {"top": 0}, "`top` must be"),
    ],
)
def test_bad_input_is_refused(columns, options, message):
    with pytest.raises(kd.InputError, match=message):
        untrained(*columns, **options)


def test_a_saved_recommender_gives_the_same_answers(fitted, tastes, tmp_path):
    fitted.save(tmp_path / "movies")
    loaded, held = RBMRecommender.load(tmp_path / "movies"), tastes[1]
    answers = [each.predict(held["user"], held["item"]) for each in (fitted, loaded)]
    np.testing.assert_array_equal(*answers)
    pd.testing.assert_frame_equal(loaded.recommend(user_id(1)), fitted.recommend(user_id(1)))
    assert loaded.histories == fitted.histories


def test_a_file_holds_the_options_that_its_weights_were_trained_with(tmp_path):
    recommender = untrained([1, 2], [1, 2], [1, 5], like_threshold=np.float32(3), top=np.int8(4))
    recommender.like_threshold = None
    recommender.save(tmp_path / "saved")
    loaded = RBMRecommender.load(tmp_path / "saved")
    assert (loaded.like_threshold, loaded.top) == (3, 4)


def test_damaged_foreign_and_newer_files_are_refused(tmp_path):
    untrained([1], [1]).save(tmp_path / "whole")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:-100])
    np.savez(tmp_path / "pickled.npz", recommender=np.array([{}]))
    np.savez(tmp_path / "foreign.npz", x=[1])
    for name in ("cut", "pickled.npz", "foreign.npz", "absent"):
        with pytest.raises(kd.InputError, match="not a whole file"):
            RBMRecommender.load(tmp_path / name)
    header = np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8)
    np.savez(tmp_path / "newer.npz", recommender=header)
    with pytest.raises(kd.InputError, match="has format 99, from a newer"):
        RBMRecommender.load(tmp_path / "newer.npz")


def test_the_file_and_the_export_carry_the_format(fitted, export, tmp_path):
    fitted.save(tmp_path / "saved.npz")
    with np.load(tmp_path / "saved.npz") as arrays:
        header = json.loads(arrays["recommender"].tobytes())
    assert header["format"] == export.schema["format"] == FORMAT


def test_the_export_gives_the_recommenders_lists(fitted, export):
    histories = [
        ([FILMS[0], "nothing", FILMS[30], FILMS[0], ""], [1, 5, np.nan, 4.8, 0]),
        ([""] * 5, [0] * 5),
    ]
    items, ratings = zip(*histories, strict=True)
    served = export.run("serving_default", {"item_ids": items, "ratings": ratings})
    expected = [
        fitted.recommend_from_history([FILMS[30], FILMS[0]], [np.nan, 5]),
        fitted.recommend_from_history([]),
    ]
    assert served["item_ids"].tolist() == [found["item"].tolist() for found in expected]
    np.testing.assert_allclose(served["scores"], [found["score"] for found in expected], 1e-5)


def test_the_export_pads_short_lists_and_refuses_ratings_of_another_shape(export):
    served = export.run("serving_default", {"item_ids": [FILMS], "ratings": np.ones((1, 60))})
    assert served["item_ids"].tolist() == [[GEM] + [""] * 9]
    assert not served["scores"][0, 1:].any()
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape of item_ids"):
        export.run("serving_default", {"item_ids": [FILMS], "ratings": [[1]]})


def test_the_command_prints_a_list_of_any_length_with_titles(fitted, export, tmp_path, capsys):
    expected = fitted.recommend(user_id(1), 15)["item"].tolist()
    (tmp_path / "titles.csv").write_text(f"movieId,title\n{expected[0]},Up\n99999,Heat\n")
    recommend.run(str(export.path), str(user_id(1)), 15, str(tmp_path / "titles.csv"))
    lines = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == ["rank", "item", "score", "title"]
    assert [line[1] for line in lines[1:]] == expected
    assert [line[3] for line in lines[1:3]] == ["Up", ""]

    recommend.run(str(export.path), "stranger", None, None)
    printed = capsys.readouterr()
    assert "unknown" in printed.err
    popular = fitted.recommend_from_history([])["item"].tolist()
    assert [line.split("\t")[1] for line in printed.out.splitlines()[1:]] == popular


def test_excluded_pairs_stay_out_of_saved_and_exported_lists(tmp_path, capsys):
    recommender = untrained(["a", "b", "b", "b"], ["x", "x", "y", "z"], top=5)
    recommender.exclude(["a", "new"], ["y", "z"])
    recommender.save(tmp_path / "saved")
    assert RBMRecommender.load(tmp_path / "saved").recommend("a")["item"].tolist() == ["z"]
    recommend.run(str(kd.export_saved_model(recommender, tmp_path / "export")), "a", 1, None)
    assert capsys.readouterr().out.splitlines()[1].startswith("1\tz\t")


def test_it_trains_in_the_scope_it_was_made_in_and_resumes_from_checkpoints(tmp_path):
    with (strategy := tf.distribute.MirroredStrategy(["CPU:0"])).scope():
        first = RBMRecommender(epochs=2, hidden_units=3)
    columns, stages = ([1, 1, 2], [1, 2, 3]), []
    first.fit(*columns, checkpoint_dir=tmp_path, callbacks=lambda stage: stages.append(stage) or [])
    assert stages == ["interactions"]
    kernel = first.fitted.machines["interactions"].rbm.kernel
    assert kernel.value.distribute_strategy is strategy
    served = Export.open(kd.export_saved_model(first, tmp_path / "export"))
    assert served.run("serving_default", {"item_ids": [["1", "2"]]})["item_ids"][0, 0] == "3"
    second = RBMRecommender(epochs=2, hidden_units=3).fit(*columns, checkpoint_dir=tmp_path)
    pd.testing.assert_frame_equal(second.recommend(2), first.recommend(2))


def test_only_a_block_of_sparse_ratings_is_ever_dense():
    random = np.random.default_rng(0)
    columns = [random.integers(size, size=300_000) for size in (100_000, 20_000, 2)]

    def stop(batch, logs):
        one_block.model.stop_training = True

    one_block = keras.callbacks.LambdaCallback(on_train_batch_end=stop)
    recommender = untrained(*columns)
    machine, plan = recommender.fitted.machines["interactions"], recommender.plans["interactions"]
    assert recommender.plans["item_ratings"].batch_size < 100
    tracemalloc.start()
    try:
        train(machine, plan._replace(epochs=1), 0, [one_block], None, 0)
        recommender.predict(columns[0][:50], columns[1][:50])
        recommender.recommend(columns[0][0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150e6  # One byte for each user and film would be 2 GB.
