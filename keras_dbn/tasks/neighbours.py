"""The plainest anomaly score, which a density is set beside."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from keras_dbn.training import Rows


def neighbour_distances(known: np.ndarray, rows: Rows) -> np.ndarray:
    """Returns each row's distance to the fifth nearest of `known`. A gap counts as the mean."""
    mean = pd.DataFrame(known).mean().fillna(0).to_numpy(known.dtype)

    def filled(values: np.ndarray) -> np.ndarray:
        flat = np.reshape(values, (len(values), -1))
        return np.where(np.isnan(flat), mean, flat)

    search = NearestNeighbors(n_neighbors=min(5, len(known)), algorithm="brute").fit(filled(known))
    return np.concatenate([search.kneighbors(filled(each))[0][:, -1] for each in rows.chunks()])
