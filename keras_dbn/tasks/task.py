"""What a task is asked, and what it may look at to answer."""

import abc
import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Protocol, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn import figures, pictures
from keras_dbn.columns.labels import is_labelled, is_one_hot
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.arrays import RangeEncoder
from keras_dbn.export import model_outputs
from keras_dbn.models import DBN
from keras_dbn.serving import Signature, Tensors
from keras_dbn.training import Rows
from keras_dbn_settings import Finetuning, Settings

Measures = dict[str, Any]  # A number, or a list with one for each target.
_MOST_COLOURED_VALUES = 10
_NETWORK_TITLES = {  # By the stage that only this network has.
    "dbm": "Deep Boltzmann machine",
    "up_down": "Deep belief network, up-down",
    "classification_rbm": "Classification RBM",
}


class Fitted(Protocol):
    """A trained model's parts. `FittedModel` describes them."""

    encoder: Encoder
    dbn: DBN
    model: Any
    targets: Any
    alarm: Any
    intervals: Any
    target_names: tuple[str, ...]
    machines: dict[str, Any]


def is_image_like(encoder: Encoder) -> bool:
    """Returns whether the inputs are the pixels of an image, all scaled by one range."""
    return isinstance(encoder, RangeEncoder) and encoder.are_pixels and encoder.width >= 50


@dataclasses.dataclass(frozen=True)
class Sizes:
    """What the rules for the defaults may know."""

    rows: int
    labelled_rows: int
    validation_rows: int
    batch_size: int
    encoder: Encoder
    members: int = 1
    outputs: int = 1

    @property
    def is_image_like(self) -> bool:
        return is_image_like(self.encoder)

    @property
    def usual_width(self) -> int:
        return 500 if self.is_image_like and self.encoder.width >= 256 else 256

    def epochs(self, updates: int, *, least: int = 1, most: int, labelled: bool = False) -> int:
        """Returns the number of epochs, of all rows or the labelled ones, for so many updates."""
        batches = math.ceil((self.labelled_rows if labelled else self.rows) / self.batch_size)
        return int(np.clip(round(updates / batches), least, most))


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """Rows to measure a model on: their visible units, its outputs, and any labels as given.

    `training_y` are the training rows' labels, which tell what is normal and what is rare.
    `class_weights` have multiplied the model's odds, if it is balanced.
    """

    visible: Rows
    outputs: dict[str, np.ndarray]
    y: Any
    training_y: Any = None
    class_weights: np.ndarray | None = None

    def subset(self, rows: np.ndarray) -> Self:
        outputs = {name: values[rows] for name, values in self.outputs.items()}
        y = None if self.y is None else self.y[rows]
        return dataclasses.replace(self, visible=self.visible.subset(rows), outputs=outputs, y=y)


class Task(abc.ABC):
    """A job that `Settings.task` names. It has no state: what is learned belongs to the model.

    Attributes:
        title: The job's name in a report.
        baseline_titles: Those of its baselines, in the report's order.
        unused_settings: The settings that mean nothing to it.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    baseline_titles: ClassVar[Mapping[str, str]]
    unused_settings: ClassVar[frozenset[str]]

    @abc.abstractmethod
    def model_title(self, history: pd.DataFrame) -> str:
        """Returns what the report calls a model that was trained in these stages."""


class StackTask(Task):
    """A job that is done by a pretrained stack of RBMs, and any network that is made of it.

    Attributes:
        answer: The output that `predict` gives, and that the measures rest on.
        test_outputs: Those that are written down for each test row.
        is_finetuned: Whether the stack becomes a network.
        sgd_rate: Fine-tuning's rate under SGD, in batches of 100 or more.
        loss_is_per: What the loss of fine-tuning is a mean over, besides the rows.
    """

    answer: ClassVar[str] = "features"
    test_outputs: ClassVar[tuple[str, ...]] = ("features",)
    is_finetuned: ClassVar[bool] = True
    sgd_rate: ClassVar[float] = 0.015
    loss_is_per: ClassVar[str] = "output"

    @abc.abstractmethod
    def hidden_units(self, sizes: Sizes) -> tuple[int, ...]:
        """Returns the default widths."""

    @abc.abstractmethod
    def defaults(self, settings: Settings, sizes: Sizes) -> dict[str, Any]:
        """Returns the defaults that are particular to the job, once the widths are settled."""

    def notes(self, settings: Settings, is_pretrained: bool) -> list[str]:
        """Returns a sentence if these settings leave the answers random."""
        return []

    def all_widths(self, widths: list[int], targets: Any) -> list[int]:
        """Returns those of every layer that is trained, given the inputs' and the stack's."""
        return widths

    def network(self, dbn: DBN, targets: Any, settings: Finetuning, **options: Any) -> keras.Model:
        """Returns the compiled network to fine-tune. `options` are those of all `to_` methods."""
        raise NotImplementedError

    def hidden_layers(self, fitted: Fitted, depth: int) -> list[keras.Layer]:
        """Returns the layers that lead from the visible units to a hidden layer's features."""
        return layers_up_to(fitted.model, depth)

    def outputs(self, fitted: Fitted, inputs: Tensors, visible: tf.Tensor) -> Tensors:
        """Returns the export's outputs, in the user's own values."""
        outputs = model_outputs(fitted.model or fitted.dbn, visible)
        flat = tf.reshape(outputs["reconstruction"], (-1, fitted.encoder.width))
        return outputs | {"reconstruction": fitted.encoder.decode(flat)}

    def signatures(self, fitted: Fitted) -> dict[str, Signature]:
        """Returns the export's signatures besides the default one."""
        return {}

    def schema(self, fitted: Fitted) -> dict[str, Any]:
        """Returns the job's own entries in `schema.json`."""
        return {}

    def prediction(self, fitted: Fitted, answers: np.ndarray) -> np.ndarray:
        """Returns what `predict` gives for the output that is the `answer`."""
        return answers

    @abc.abstractmethod
    def measures(self, fitted: Fitted, sample: Sample) -> Measures:
        """Returns how good the model is on some rows."""

    def held_out_measures(
        self, fitted: Fitted, parts: dict[str, Rows], settings: Settings
    ) -> dict[str, Measures]:
        """Returns, by part, the measures that are too costly to take on each by itself."""
        return {}

    @abc.abstractmethod
    def baselines(self, fitted: Fitted, x: np.ndarray, y: Any, test: Sample) -> dict[str, Measures]:
        """Fits simple models to visible units and encoded targets, and measures them on `test`."""

    def per_class(self, fitted: Fitted, test: Sample) -> pd.DataFrame | None:
        """Returns the figures of each class, if there are classes."""
        return None

    def charts(self, fitted: Fitted, test: Sample) -> Iterator[figures.Chart]:
        """Yields the figures of the test rows. Labels that the model never saw may colour them."""
        if "features" in test.outputs and len(test.visible) > 1:
            yield figures.feature_chart(test.outputs["features"], **self._colouring(fitted, test.y))

    def image_charts(self, fitted: Fitted, visible: tf.Tensor) -> Iterator[figures.Chart]:
        """Yields the figures that need rows to be images, of which `visible` are a few."""
        bottom = fitted.dbn.rbms[0]
        if bottom.coupling.is_shared:  # Through every pooling, only a blur comes back.
            return reconstructions(fitted, visible, bottom.reconstruct, "the first RBM")
        return reconstructions(fitted, visible, fitted.dbn.reconstruct, "the stack of RBMs")

    def model_title(self, history: pd.DataFrame) -> str:
        for stage in _NETWORK_TITLES.keys() & set(history.get("stage", [])):
            return _NETWORK_TITLES[stage]
        is_pretrained = any(stage.startswith("layer_") for stage in history.get("stage", []))
        return "Deep belief network" if is_pretrained else "Network, no pretraining"

    def _colouring(self, fitted: Fitted, y: Any) -> dict[str, Any]:
        if y is None or not is_labelled(y).all():
            return {}
        if is_one_hot(y):
            return {"classes": y}
        first = pd.DataFrame(y).iloc[:, 0].infer_objects()
        if first.dtype.kind == "f" and first.nunique() > _MOST_COLOURED_VALUES:
            return {"values": first.to_numpy(), "name": (*fitted.target_names, "value")[0]}
        return {"classes": first.to_numpy()}


def layers_up_to(network: keras.Sequential, depth: int) -> list[keras.Layer]:
    """Returns those as far as a hidden layer's features, after any activation and pooling."""
    names = [f"{layer.name}_" for layer in network.layers]
    last = max(at for at, name in enumerate(names) if name.startswith(f"hidden_{depth}_"))
    return network.layers[: last + 1]


def reconstructions(
    fitted: Fitted, visible: tf.Tensor, rebuild: Any, maker: str, samples: Any = None
) -> Iterator[figures.Chart]:
    """Yields dense filters, images beside their reconstructions, and any samples."""
    shape: Any = fitted.encoder.image_shape
    batches = [
        np.asarray(each) for each in (visible, rebuild(visible), samples) if each is not None
    ]
    inputs, rebuilt, *drawn = pictures.unit_range(*batches, shape=shape)
    if not (bottom := fitted.dbn.rbms[0]).coupling.is_shared:
        yield figures.filter_chart(pictures.filter_images(bottom.kernel.numpy(), shape))
    yield figures.reconstruction_chart(inputs, rebuilt, maker)
    yield from map(figures.sample_chart, drawn)
