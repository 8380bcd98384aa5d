"""The signature with which a classifier that models its inputs draws rows of a class."""

import functools
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_dbn import figures, noise, pictures
from keras_dbn.serving import Signature, Tensors
from keras_dbn.tasks.task import Fitted

LABELLED = "labelled"  # The job of the machine that models inputs and labels together.
_COUNT, _SEED = tf.TensorSpec((), tf.int32), tf.TensorSpec((), tf.int64)
_SHOWN = 10  # Rows, and samples in each.


def class_signatures(fitted: Fitted) -> dict[str, Signature]:
    """`class_index` is a position among the classes, or -1 for any."""
    specs = {"count": _COUNT, "steps": _COUNT, "seed": _SEED, "class_index": _COUNT}
    is_generative = LABELLED in fitted.machines
    return {"sample_class": (functools.partial(_drawn, fitted), specs)} if is_generative else {}


def _drawn(fitted: Fitted, inputs: Tensors) -> Tensors:
    key, machine = noise.key(inputs["seed"]), fitted.machines[LABELLED]
    drawn = machine.draw(key, inputs["count"], inputs["steps"], inputs["class_index"])
    rows = {name: fitted.encoder.decode(drawn[name]) for name in ("samples", "means")}
    return rows | {"class_index": tf.argmax(drawn["labels"], axis=1, output_type=tf.int32)}


def class_charts(fitted: Fitted) -> Iterator[figures.Chart]:
    """Yields a grid of images, each row of which is of one of the first classes."""
    machine, shape = fitted.machines.get(LABELLED), fitted.encoder.image_shape
    if machine is None or shape is None:
        return
    labels = np.arange(_SHOWN) * min(machine.num_classes, _SHOWN) // _SHOWN
    drawn = np.concatenate(
        [machine.sample(_SHOWN, label=at, seed=row, means=True) for row, at in enumerate(labels)]
    )
    (images,) = pictures.unit_range(drawn, shape=shape)
    yield figures.sample_chart(images)
