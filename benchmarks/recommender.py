"""Scores the recommender on MovieLens with its defaults, beside Surprise and EASE.

pip install scikit-surprise
python benchmarks/recommender.py --ml_100k ml-100k --latest_small ml-latest-small [PART ...]
"""

import argparse
import contextlib
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import surprise

import keras_dbn as kd
from keras_dbn.data import Ratings, read_ratings
from keras_dbn.export import Export
from keras_dbn.recommender.measuring import fit_and_score, split_by_user
from keras_dbn.recommender.ranking import ranking_measures
from keras_dbn_settings import Settings

PARTS = ("speed", "folds", "ranking", "likes", "latest_small")
LIKE_RECIPE = {  # As in recipes/movielens_binary.flags.
    "like_threshold": 3,
    "hidden_units": (100,),
    "gibbs_steps": 10,
    "batch_size": 100,
    "pretrain_epochs": (10,),
}


@contextlib.contextmanager
def timed(figures: dict) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    figures.update(seconds=time.perf_counter() - wall, cpu_seconds=time.process_time() - cpu)


def ours(train: Ratings, test: Ratings, **settings: object) -> tuple[dict, kd.RBMRecommender]:
    figures: dict = {}
    with timed(figures):
        result = fit_and_score(train, test, Settings(**settings))
        figures.update(result.metrics)
    return figures, result.recommender


def by_surprise(algorithm: surprise.AlgoBase, train: Ratings, test: Ratings) -> dict:
    figures: dict = {}
    reader = surprise.Reader(rating_scale=train.frame["rating"].agg(["min", "max"]).tolist())
    with timed(figures):
        algorithm.fit(surprise.Dataset.load_from_df(train.frame, reader).build_full_trainset())
        predictions = algorithm.test(test.frame.itertuples(index=False))
        figures["test_rmse"] = surprise.accuracy.rmse(predictions, verbose=False)
        figures["test_mae"] = surprise.accuracy.mae(predictions, verbose=False)
    return figures


def rivals(seed: int) -> dict[str, surprise.AlgoBase]:
    return {
        "SVD++": surprise.SVDpp(cache_ratings=True, random_state=seed),
        "SVD": surprise.SVD(random_state=seed),
    }


def compared(train: Ratings, test: Ratings, seed: int) -> pd.DataFrame:
    figures = {name: by_surprise(rival, train, test) for name, rival in rivals(seed).items()}
    return pd.DataFrame({"RBMs": ours(train, test, seed=seed)[0], **figures})


def seconds_of_ours(train: Ratings, test: Ratings, seed: int) -> dict[str, float]:
    """Returns the time of `fit`, of `predict` on the test rows, and of one list."""
    recommender, rows = kd.RBMRecommender(seed=seed), train.frame
    history = rows[rows["user"] == (user := rows["user"].iloc[0])][["item", "rating"]].T.to_numpy()
    return {
        "fit": timeit.timeit(lambda: recommender.fit(rows.user, rows.item, rows.rating), number=1),
        "predict": least(lambda: recommender.predict(test.frame["user"], test.frame["item"])),
        "recommend": least(lambda: recommender.recommend(user)),
        "recommend_from_history": least(lambda: recommender.recommend_from_history(*history)),
    }


def seconds_of_rival(rival: surprise.AlgoBase, train: Ratings, test: Ratings) -> dict[str, float]:
    """Returns the same for Surprise, whose list is a prediction for every item."""
    data = surprise.Dataset.load_from_df(train.frame, surprise.Reader())
    user, items = train.frame["user"].iloc[0], train.frame["item"].unique().tolist()
    return {
        "fit": timeit.timeit(lambda: rival.fit(data.build_full_trainset()), number=1),
        "predict": least(lambda: rival.test(test.frame.itertuples(index=False))),
        "recommend": least(lambda: sorted(items, key=lambda item: -rival.predict(user, item).est)),
    }


def least(function: Callable) -> float:
    return min(timeit.repeat(function, number=1, repeat=3))


def through_export(recommender: kd.RBMRecommender, train: pd.DataFrame) -> pd.DataFrame:
    """Returns the lists that the export gives for the training histories."""
    placed = train.astype({"item": "str"}).assign(place=train.groupby("user").cumcount())
    padded = placed.pivot(index="user", columns="place")
    with tempfile.TemporaryDirectory() as folder:
        export = Export.open(kd.export_saved_model(recommender, folder))
        inputs = {"item_ids": padded["item"].fillna(""), "ratings": padded["rating"]}
        items = export.run("serving_default", inputs)["item_ids"]
    return pd.DataFrame({"user": padded.index.repeat(10), "item": items.ravel()})


def by_ease(train: pd.DataFrame, penalty: float = 400) -> pd.DataFrame:
    """Returns the lists of EASE (Steck, 2019), a ridge regression of each item on the others."""
    table = pd.crosstab(train["user"], train["item"])
    seen = table.to_numpy(float)
    inverse = np.linalg.inv(seen.T @ seen + penalty * np.eye(seen.shape[1]))
    scores = np.where(seen, -np.inf, seen @ (-inverse / np.diag(inverse)))
    best = np.argsort(-scores)[:, :10].ravel()
    return pd.DataFrame({"user": table.index.repeat(10), "item": table.columns[best]})


def split(path: Path, seed: int) -> list[Ratings]:
    parts = split_by_user(read_ratings(path).frame, 0.25, "random", seed)
    return [Ratings(path.name, part) for part in parts]


def fold(folder: Path, number: int) -> list[Ratings]:
    return [read_ratings(folder / f"u{number}.{part}") for part in ("base", "test")]


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.4f}'.format, na_rep='')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--ml_100k", type=Path, default="ml-100k")
    parser.add_argument("--latest_small", type=Path, default="ml-latest-small")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")

    if "speed" in args.parts:
        parts = fold(args.ml_100k, 1)
        seconds = {name: seconds_of_rival(each, *parts) for name, each in rivals(args.seed).items()}
        seconds["RBMs"] = seconds_of_ours(*parts, args.seed)
        show("Seconds on the clock, fold 1", pd.DataFrame(seconds))
    if "folds" in args.parts:
        tables = []
        for number in range(1, 6):
            tables.append(compared(*fold(args.ml_100k, number), args.seed))
            show(f"Fold {number}", tables[-1].dropna())
        show("Mean of the five folds", sum(tables) / len(tables))
    if "ranking" in args.parts:
        train, test = split(args.ml_100k / "u.data", args.seed)
        figures, recommender = ours(train, test, seed=args.seed)
        lists = {"export": through_export(recommender, train.frame), "EASE": by_ease(train.frame)}
        others = {name: ranking_measures(each, test.frame) for name, each in lists.items()}
        show("75/25 split of each user's ratings", pd.DataFrame({"RBMs": figures, **others}))
    if "likes" in args.parts:
        figures, _ = ours(*fold(args.ml_100k, 1), seed=args.seed, **LIKE_RECIPE)
        show("Like/dislike recipe, fold 1", pd.Series(figures))
    if "latest_small" in args.parts:
        parts = split(args.latest_small / "ratings.csv", args.seed)
        show("ml-latest-small", compared(*parts, args.seed))


if __name__ == "__main__":
    main()
