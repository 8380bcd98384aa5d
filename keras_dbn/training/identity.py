"""What a checkpoint records of its run, so that another run cannot go on from it."""

import zlib
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.training import arguments
from keras_dbn.training.rows import Rows
from keras_dbn.training.steps import batches_done

_SETTINGS = ("batch_size", "steps_per_epoch", "validation_split", "shuffle", "seed")


def checksum(arrays: Iterable[Any]) -> str:
    """Returns a short text that changes with any value in the arrays."""
    total = 0
    for values in arrays:
        total = zlib.crc32(np.ascontiguousarray(values).data, total)
    return f"{total:08x}"


def describe_settings(model: keras.Model, fit_arguments: dict[str, Any]) -> dict[str, str]:
    """Returns the settings that must stay the same, each under the name that a message uses."""
    described = {name: str(fit_arguments.get(name, "the default")) for name in _SETTINGS}
    described["the optimizer"] = type(model.optimizer).__name__
    described["the weights' shapes"] = str(
        [tuple(variable.shape) for variable in (*model.variables, *model.optimizer.variables)]
    )
    # Once there has been a step, a schedule or a callback may have changed it.
    if not batches_done(model.optimizer):
        described["the learning rate"] = f"{np.asarray(model.optimizer.learning_rate):g}"
    return described


def describe_data(x: Any, y: Any, fit_arguments: dict[str, Any]) -> dict[str, str]:
    """Describes all rows in memory, a sample of streamed ones, and only a data set's shape."""
    if (rows := arguments.as_dataset_rows(x, fit_arguments.get("batch_size"))) is not None:
        shapes = [spec.shape for spec in tf.nest.flatten(rows.source.element_spec)]
        return {"x": f"a data set of the shapes {', '.join(map(str, shapes))}"}
    columns = arguments.as_columns(x, y, fit_arguments.get("sample_weight"))
    return {
        name: "none" if part is None else " and ".join(map(_describe, tf.nest.flatten(part)))
        for name, part in zip(("x", "y", "sample_weight"), columns, strict=True)
    }


def _describe(rows: Rows) -> str:
    values = checksum(rows.raw_chunks() if rows.fits_on_device else [rows.raw_sample(1024)])
    return f"{rows.source.dtype} {(len(rows), *rows.source.shape[1:])} with checksum {values}"
