"""A recommender in one file: a NumPy archive, which has checksums and needs no pickle."""

import dataclasses
import json
import zipfile
from pathlib import Path

import numpy as np

from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.formats import FORMAT, require_format
from keras_dbn.recommender.interactions import Interactions
from keras_dbn.recommender.plans import Options
from keras_dbn.recommender.predictor import Predictor
from keras_dbn.recommender.vocabulary import Ids


def write(path: str | Path, fitted: Predictor, histories: dict) -> None:
    """Writes the training data and the weights. The rest follows from those."""
    data = fitted.data
    header = {
        "format": FORMAT,
        "options": dataclasses.asdict(fitted.options),
        "users": data.users.values.tolist(),
        "items": data.items.values.tolist(),
        "histories": histories,
        "blend": fitted.blend.tolist(),
    }
    arrays = {"user": data.user, "item": data.item, "excluded": np.stack(fitted.excluded.nonzero())}
    arrays["recommender"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if data.rating is not None:
        arrays["rating"] = data.rating
    for stage, machine in fitted.machines.items():
        arrays |= {f"{stage}_{name}": weight.numpy() for name, weight in machine.weights.items()}
    try:
        # An open file, because NumPy would add ".npz" to a name.
        with written_whole(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def read(path: str | Path) -> tuple[Predictor, dict]:
    """Returns what `write` was given."""
    try:
        with open(path, "rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file))
        header = json.loads(arrays["recommender"].tobytes())
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole file from RBMRecommender.save ({error}). Check the path, or "
            "save the recommender again."
        ) from error
    require_format(header.get("format", 1), path)
    users, items = Ids(header["users"]), Ids(header["items"])
    data = Interactions(users, items, arrays["user"], arrays["item"], arrays.get("rating"))
    fitted = Predictor(data, Options(**header["options"]))
    fitted.exclude(*arrays["excluded"])
    fitted.blend = np.array(header.get("blend", fitted.blend))
    for stage, machine in fitted.machines.items():
        units = len(arrays[f"{stage}_hidden"])
        machine.build(units, kernel_initializer="zeros", seed=fitted.options.seed)
        for name, weight in machine.weights.items():
            weight.assign(arrays[f"{stage}_{name}"])
    return fitted, header["histories"]
