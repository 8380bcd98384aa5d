"""The mean rating, plus an offset for the user and one for the item."""

import numpy as np

from keras_dbn.recommender.interactions import Interactions

_SHRINKAGE = 5  # Imagined ratings with no offset.
_SWEEPS = 10
_FEW_RATINGS = 3


class Biases:
    """Ridge regression on the two ids, solved for each side in turn.

    Attributes:
        mean: The mean rating.
        rare_offsets: Each item's offset, fading to 0 as its ratings grow in number.
    """

    def __init__(self, data: Interactions, ratings: np.ndarray) -> None:
        self.mean = float(ratings.mean())
        self._users = np.zeros(len(data.users))
        user, item, (users, items) = data.user, data.item, data.shape
        for _ in range(_SWEEPS):
            self._items = _offsets(item, items, ratings - self.mean - self._users[user])
            self._users = _offsets(user, users, ratings - self.mean - self._items[item])
        counts = np.bincount(item, minlength=items)
        self.rare_offsets = self._items * _FEW_RATINGS / (_FEW_RATINGS + counts)

    def predict(self, user: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Returns the ratings at these positions. An unknown id has no offset."""
        return self.mean + self._users[user] * (user >= 0) + self._items[item] * (item >= 0)


def _offsets(owner: np.ndarray, size: int, residuals: np.ndarray) -> np.ndarray:
    return np.bincount(owner, residuals, size) / (np.bincount(owner, minlength=size) + _SHRINKAGE)
