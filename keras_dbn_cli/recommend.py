"""`keras-dbn recommend`: a user's list from an export."""

import sys

from keras_dbn.data import read_titles
from keras_dbn.export import Export
from keras_dbn.models.recommender.served import exported_list


def run(model: str, user: str, top: int | None, items: str | None) -> None:
    """Prints the list as tab-separated columns, with titles from the file `items`."""
    titles = None if items is None else read_titles(items)
    found, is_known = exported_list(Export.open(model), user, top)
    if not is_known:
        print(f"User {user!r} is unknown, so these are the most popular items.", file=sys.stderr)
    if titles is not None:
        found["title"] = found["item"].map(titles)
    found.insert(0, "rank", found.index + 1)
    found.to_csv(sys.stdout, sep="\t", index=False, float_format="%.3f", lineterminator="\n")
