"""What a recommender's export holds."""

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.recommender.predictor import Fitted
from keras_dbn.recommender.scale import UNRATED, UNSEEN
from keras_dbn.recommender.vocabulary import UNKNOWN
from keras_dbn.serving import DEFAULT_SIGNATURE, Serving, Tensors

ANY_TOP_SIGNATURE = "any_top"
HISTORIES_FILE = "histories.parquet"


def serving_of(fitted: Fitted, top: int) -> Serving:
    """Returns the signatures that turn histories into lists, and the known users' histories."""
    keys, ranker = fitted.data.items.keys.tolist(), fitted.ranker
    positions = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys))), UNKNOWN
    )
    specs = {"item_ids": tf.TensorSpec((None, None), tf.string)}
    if has_ratings := fitted.data.rating is not None:
        specs["ratings"] = tf.TensorSpec((None, None), tf.float32)

    def recommend(inputs: Tensors) -> Tensors:
        items = positions.lookup(inputs["item_ids"])
        length = tf.minimum(inputs["top"], len(keys)) if "top" in inputs else top
        levels = tf.fill(tf.shape(items), UNRATED)
        if has_ratings:
            message = "ratings must have the shape of item_ids."
            tf.debugging.assert_equal(tf.shape(inputs["ratings"]), tf.shape(items), message)
            levels = fitted.scale.codes(inputs["ratings"])
        codes = ranker.codes(items, levels)
        best, scores = ranker.best(ranker.logits(codes), codes != UNSEEN, length)
        padding = [[0, 0], [0, length - tf.shape(best)[1]]]
        ids = tf.gather(["", *keys], tf.pad(best - UNKNOWN, padding))
        return {"item_ids": ids, "scores": tf.pad(scores, padding)}

    schema = {"task": "recommend", "inputs": list(specs), "top": top, "item_count": len(keys)}
    return Serving(
        {
            DEFAULT_SIGNATURE: (recommend, specs),
            ANY_TOP_SIGNATURE: (recommend, specs | {"top": tf.TensorSpec((), tf.int32)}),
        },
        [positions],
        schema,
        {HISTORIES_FILE: _histories(fitted)},
    )


def _histories(fitted: Fitted) -> bytes:
    data, (user, item) = fitted.data, fitted.excluded.nonzero()
    ratings = np.full(len(data.user) + len(user), np.nan, np.float32)
    if data.rating is not None:
        ratings[: len(data.user)] = data.rating
    columns = {
        "user": pd.Categorical.from_codes(np.append(data.user, user), data.users.keys),
        "item": pd.Categorical.from_codes(np.append(data.item, item), data.items.keys),
        "rating": ratings,
        "excluded": np.arange(len(ratings)) >= len(data.user),
    }
    return pd.DataFrame(columns, copy=False).to_parquet()
