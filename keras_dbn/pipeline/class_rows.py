"""Drawing rows of a class, through the signature of a fitted model or of its export."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_dbn.columns.names import listed, names_like
from keras_dbn.encoding import Classes
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError, require_count
from keras_dbn.models.labelled import NO_LABEL
from keras_dbn.pipeline.completer import Completer, batches
from keras_dbn.tasks.task import is_image_like


def class_rows(
    completer: Completer, count: int, given: Mapping, seed: int, means: bool | None = None
) -> Any:
    """Returns a data frame that ends in the label, or an array.

    Grey levels are by default the last step's means, since a draw would be black and white.
    """
    encoder, schema = completer.encoder, completer.schema
    classes, name = (
        Classes.from_fields(schema["targets"]["config"]),
        (*schema["target_names"], "label")[0],
    )
    wanted = {"class_index": _class_number(given, name, classes)}
    drawn = [
        completer.run(
            "sample_class",
            {"count": size} | wanted | completer.controls(["steps", "seed"], seed, number),
        )
        for number, size in batches(require_count("n", count))
    ]
    if means is None:
        means = is_image_like(encoder) and not encoder.is_binary
    rows = np.concatenate([batch["means" if means else "samples"] for batch in drawn])
    if not isinstance(encoder, TableEncoder):
        return rows
    labels = classes.values[np.concatenate([batch["class_index"] for batch in drawn])]
    frame = encoder.to_frame(rows)
    frame.insert(frame.shape[1], name, labels, allow_duplicates=True)
    return frame


def _class_number(given: Mapping, name: str, classes: Classes) -> int:
    if not isinstance(given, Mapping):
        raise InputError(f"`given` must map {name!r} to a class, not be {given!r}.")
    if not given:
        return NO_LABEL
    keys = names_like([str(key) for key in given], [name])
    if keys not in ([name], ["label"]):
        raise InputError(
            f"`given` names {listed(keys)}, but this model can fix only the class, {name!r}. To "
            "fix other columns, train with `task='unsupervised'`."
        )
    (value,) = given.values()
    if (number := int(classes.encode(np.array([value], object))[0])) < 0:
        known = listed(classes.values.tolist(), 30)
        raise InputError(f"`given` has {value!r} for {name!r}, but the classes are {known}.")
    return number
