"""`keras-dbn recommend`: a user's list from an export."""

import sys

import pandas as pd
import pyarrow as pa

from keras_dbn.data import read_titles
from keras_dbn.errors import InputError, require_count
from keras_dbn.export import Export
from keras_dbn.files import require_local
from keras_dbn.recommender.served import ANY_TOP_SIGNATURE, HISTORIES_FILE
from keras_dbn.runs.tables import without_formulas
from keras_dbn_cli.exports import is_recommender


def run(model: str, user: str, top: int | None, items: str | None) -> None:
    """Prints the list as tab-separated columns, with titles from the file `items`."""
    require_local("--model", model)
    titles = None if items is None else read_titles(items)
    found, is_known = _list(Export.open(model), user, top)
    if not is_known:
        print(f"User {user!r} is unknown, so these are the most popular items.", file=sys.stderr)
    if titles is not None:
        found["title"] = found["item"].map(titles)
    found.insert(0, "rank", found.index + 1)
    found = without_formulas(found)
    found.to_csv(sys.stdout, sep="\t", index=False, float_format="%.3f", lineterminator="\n")


def _list(export: Export, user: str, top: int | None) -> tuple[pd.DataFrame, bool]:
    """Returns a user's list, and whether the user is known. A stranger gets the popular items."""
    schema = export.schema
    if not is_recommender(export):
        raise InputError(
            f"The export in {export.path} is not a recommender. Give --model one that was trained "
            "with --task=recommend."
        )
    top = schema["top"] if top is None else require_count("--top", top)
    path = export.asset(HISTORIES_FILE)
    try:
        rows = pd.read_parquet(path, filters=[("user", "==", user)])
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or export it again.") from error
    history, excluded = rows[~rows["excluded"]], rows["item"][rows["excluded"]]
    given = {"item_ids": [history["item"].tolist()], "ratings": [history["rating"].tolist()]}
    inputs = {name: given[name] for name in schema["inputs"]}
    length = min(top + len(excluded), schema["item_count"])
    outputs = export.run(ANY_TOP_SIGNATURE, {**inputs, "top": length})
    found = pd.DataFrame({"item": outputs["item_ids"][0], "score": outputs["scores"][0]})
    found = found[~found["item"].isin(["", *excluded])]
    return found.head(top).reset_index(drop=True), not rows.empty
