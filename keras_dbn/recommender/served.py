"""What a recommender's export holds."""

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.recommender.predictor import Predictor
from keras_dbn.recommender.scale import UNRATED
from keras_dbn.recommender.vocabulary import UNKNOWN
from keras_dbn.serving import DEFAULT_SIGNATURE, Serving, Tensors

ANY_TOP_SIGNATURE = "any_top"
HISTORIES_FILE = "histories.parquet"


def serving_of(predictor: Predictor) -> Serving:
    """Returns the signatures that turn histories into lists, and the known users' histories."""
    keys, top = predictor.data.items.keys.tolist(), predictor.options.top
    positions = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys))), UNKNOWN
    )
    specs = {"item_ids": tf.TensorSpec((None, None), tf.string)}
    if has_ratings := predictor.data.rating is not None:
        specs["ratings"] = tf.TensorSpec((None, None), tf.float32)

    def recommend(inputs: Tensors) -> Tensors:
        items = positions.lookup(inputs["item_ids"])
        length = tf.minimum(inputs["top"], len(keys)) if "top" in inputs else top
        levels = tf.fill(tf.shape(items), UNRATED)
        if has_ratings:
            message = "ratings must have the shape of item_ids."
            tf.debugging.assert_equal(tf.shape(inputs["ratings"]), tf.shape(items), message)
            levels = predictor.scale.codes(inputs["ratings"])
        best, scores = predictor.ranker.of_histories(items, levels, length)
        padding = [[0, 0], [0, length - tf.shape(best)[1]]]
        ids = tf.gather(["", *keys], tf.pad(best + 1, padding))  # `UNKNOWN` and padding are "".
        return {"item_ids": ids, "scores": tf.pad(scores, padding)}

    schema = {"task": "recommend", "inputs": list(specs), "top": top, "item_count": len(keys)}
    signatures: dict = {
        DEFAULT_SIGNATURE: (recommend, specs),
        ANY_TOP_SIGNATURE: (recommend, specs | {"top": tf.TensorSpec((), tf.int32)}),
    }
    return Serving(signatures, [positions], schema, {HISTORIES_FILE: _histories(predictor)})


def _histories(predictor: Predictor) -> bytes:
    data, (user, item) = predictor.data, predictor.excluded.nonzero()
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
