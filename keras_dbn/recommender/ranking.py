"""How good top-N lists are."""

import numpy as np
import pandas as pd


def ranking_measures(lists: pd.DataFrame, relevant: pd.DataFrame, k: int = 10) -> dict[str, float]:
    """Returns precision, recall and NDCG at `k`, each a mean over the users in `relevant`.

    Both frames have the columns `user` and `item`, and each user's list is best first. An empty
    place in a short list is a miss.
    """
    relevant = relevant[["user", "item"]].drop_duplicates()
    wanted = relevant["user"].value_counts().loc[lambda counts: counts > 0]
    ranked = lists[["user", "item"]].assign(place=lists.groupby("user").cumcount())
    hits = ranked[ranked["place"] < k].merge(relevant)
    owner = wanted.index.get_indexer(hits["user"])
    discounts = 1 / np.log2(np.arange(k) + 2)
    found = np.bincount(owner, minlength=len(wanted))
    gain = np.bincount(owner, discounts[hits["place"]], minlength=len(wanted))
    best_gain = discounts.cumsum()[np.minimum(wanted, k) - 1]
    return {
        f"precision_at_{k}": float(np.mean(found / k)),
        f"recall_at_{k}": float(np.mean(found / wanted)),
        f"ndcg_at_{k}": float(np.mean(gain / best_gain)),
    }
