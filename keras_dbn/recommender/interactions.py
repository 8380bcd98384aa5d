"""Who met which item, and how they rated it."""

import dataclasses
from typing import Any, Self

import numpy as np
import scipy.sparse

from keras_dbn.errors import InputError
from keras_dbn.recommender.vocabulary import Ids, as_column


@dataclasses.dataclass(frozen=True, eq=False)
class Interactions:
    """Distinct (user, item) pairs, as positions in `users` and `items`."""

    users: Ids
    items: Ids
    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray | None

    @classmethod
    def of(cls, users: Any, items: Any, ratings: Any) -> Self:
        """Numbers the ids. Of a repeated pair, the last row counts."""
        user_ids, user = Ids.number("users", users)
        item_ids, item = Ids.number("items", items)
        rating = None if ratings is None else as_ratings(ratings)
        require_one_length(users=user, items=item, ratings=rating)
        if not len(user):
            raise InputError("A recommender needs at least one (user, item) row, but got none.")
        if rating is not None and not np.isfinite(rating).all():
            raise InputError("`ratings` must be finite. Drop the rows with NaN or an infinity.")
        pairs = user.astype(np.int64) * len(item_ids) + item
        last = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
        rating = None if rating is None else rating[last]
        return cls(user_ids, item_ids, user[last], item[last], rating)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    def find(self, users: Any, items: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns the positions of these pairs' users and items, or `UNKNOWN`."""
        user, item = self.users.find("users", users), self.items.find("items", items)
        require_one_length(users=user, items=item)
        return user, item

    def matrix(self, values: np.ndarray) -> scipy.sparse.csr_array:
        """Returns a value for each pair as a matrix with a row per user."""
        return scipy.sparse.csr_array((values, (self.user, self.item)), self.shape)


def as_ratings(values: Any) -> np.ndarray:
    """Returns float64 values, with NaN for gaps."""
    column = as_column("ratings", values)
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"`ratings` must be numbers, but: {error}.") from error


def require_one_length(**columns: np.ndarray | None) -> None:
    """Raises unless the columns that are given have the same length."""
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"`{name}` has {length}" for name, length in lengths.items())
        raise InputError(f"Each row needs one value from each sequence, but {found}.")
