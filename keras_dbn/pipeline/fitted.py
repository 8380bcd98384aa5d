"""A trained model together with its encoding: raw data in, the user's own values out."""

import dataclasses
import functools
import json
import random
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once
from keras_dbn.encoding import Classes, Encoder, encoder_from_config, targets_from_config
from keras_dbn.errors import InputError
from keras_dbn.export import Serving, model_outputs
from keras_dbn.files import written_whole
from keras_dbn.formats import FORMAT, require_format
from keras_dbn.layers import generation
from keras_dbn.models import DBN
from keras_dbn.pipeline.anomalies import Alarm, row_errors
from keras_dbn.pipeline.visible import encode, input_chunks, unknown_values
from keras_dbn.serving import DEFAULT_SIGNATURE, Tensors

DESCRIPTION_FILE = "model.json"
_SAMPLE_SPECS = {
    "count": tf.TensorSpec((), tf.int32),
    "steps": tf.TensorSpec((), tf.int32),
    "seed": tf.TensorSpec((), tf.int64),
}


@dataclasses.dataclass(eq=False)
class FittedModel:
    """What the pipeline trains and `kd.load_run` opens. It answers as its export does.

    Attributes:
        task: "classify", "regress", "autoencode" or "unsupervised".
        encoder: From raw values to visible units.
        dbn: The pretrained stack.
        model: The fine-tuned network, on encoded rows; None if the task is unsupervised.
        targets: The classes or the targets' scaling, for a supervised task.
        alarm: The anomaly threshold, if the task is unsupervised.
        target_names: The columns that the targets came from, for a table.
    """

    task: str
    encoder: Encoder
    dbn: DBN
    model: Any
    targets: Any = None
    alarm: Alarm | None = None
    target_names: tuple[str, ...] = ()

    def outputs(self, x: Any, rows: Any = None, *, keep: Any = None) -> dict[str, np.ndarray]:
        """Returns the export's outputs, or those named in `keep`, for raw rows."""
        return self.answers(self.read(x), rows, keep=keep)

    def read(self, x: Any) -> Any:
        """Reads raw rows as the training rows were read, and warns of unknown categories."""
        values = self.encoder.read(x)
        for note in unknown_values(values, self.encoder):
            warnings.warn(note, stacklevel=3)
        return values

    def answers(self, values: Any, rows: Any = None, *, keep: Any = None) -> dict[str, np.ndarray]:
        """Returns `outputs` for rows that have been read."""
        names = tuple(keep or ())

        def kept(inputs: Tensors) -> Tensors:
            served = self._serve(inputs)
            return {name: served[name] for name in served if not names or name in names}

        # The alarm is a constant in the graph.
        return run_traced(self, ("outputs", names, self.alarm), kept, values, rows)

    def predict(self, x: Any, rows: Any = None) -> np.ndarray:
        """Returns labels or values as they went in; features if the task has no target."""
        if isinstance(self.targets, Classes):
            return self.targets.decode(self.predict_proba(x, rows).argmax(axis=1))
        name = "value" if self.task == "regress" else "features"
        return self.outputs(x, rows, keep=[name])[name]

    def predict_proba(self, x: Any, rows: Any = None) -> np.ndarray:
        """Returns a column for each class, in the order of `targets.values`."""
        if self.task != "classify":
            raise InputError(
                f"Only a classifier gives probabilities, and this task is {self.task}."
            )
        return self.outputs(x, rows, keep=["probabilities"])["probabilities"]

    def transform(self, x: Any, layer: int = -1) -> np.ndarray:
        """Returns a hidden layer's features, after any fine-tuning. The lowest layer is 0."""
        depth = len(self.dbn.rbms)
        if not -depth <= layer < depth:
            raise InputError(f"`layer` must be from {-depth} to {depth - 1}, not {layer}.")
        features = functools.partial(self._features, layer % depth + 1)
        return run_traced(self, ("features", layer % depth), features, self.read(x))["features"]

    def serving(self) -> Serving:
        """Describes the export, for `kd.export_saved_model`."""
        signatures: dict[str, Any] = {DEFAULT_SIGNATURE: (self._serve, self.encoder.input_specs)}
        if self.task == "unsupervised":
            signatures["sample"] = (self._sample, _SAMPLE_SPECS)
        return Serving(signatures, [], self.schema())

    def schema(self) -> dict[str, Any]:
        """Returns all but the weights, as JSON values."""
        schema: dict[str, Any] = {"format": FORMAT, "task": self.task}
        schema["target_names"] = list(self.target_names)
        if self.targets is not None:
            schema["targets"] = config = self.targets.get_config()
            if isinstance(self.targets, Classes):
                schema["classes"] = config["config"]["values"]
        if self.alarm is not None:
            schema["alarm"] = dataclasses.asdict(self.alarm)
        return schema | self.encoder.schema()

    def save(self, folder: Path) -> None:
        """Writes `dbn.keras`, `model.keras` and `model.json`."""
        for name, model in (("dbn.keras", self.dbn), ("model.keras", self.model or self.dbn)):
            with written_whole(folder / name) as scratch:
                model.save(scratch)
        with written_whole(folder / DESCRIPTION_FILE) as scratch:
            scratch.write_text(json.dumps(self.schema(), indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, format_1_zone: str = "utc") -> Self:
        """Opens what `save` wrote. Nothing in it is unpickled or run."""
        path = folder / DESCRIPTION_FILE
        try:
            schema = json.loads(path.read_bytes())
            require_format(schema["format"], path)
            parts: dict[str, Any] = {
                "encoder": encoder_from_config(schema["encoder"], format_1_zone),
                "targets": targets_from_config(schema["targets"]) if "targets" in schema else None,
                "alarm": Alarm(**schema["alarm"]) if "alarm" in schema else None,
                "target_names": tuple(schema["target_names"]),
            }
            dbn = _load_keras(path := folder / "dbn.keras", DBN)
            model = None
            if schema["task"] != "unsupervised":
                model = _load_keras(path := folder / "model.keras", keras.Sequential)
            if dbn.rbms[0].visible.width != parts["encoder"].width or (
                model is not None and model.input_shape[1:] != tuple(dbn.rbms[0].row_shape)
            ):
                raise ValueError("it belongs to another run")
        except InputError:
            raise
        except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            reason = str(error).partition("\n")[0][:200]
            raise InputError(f"{path} is damaged or is not keras-dbn's: {reason}") from error
        return cls(schema["task"], dbn=dbn, model=model, **parts)

    def __reduce__(self) -> tuple:
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder))
            return _from_files, ({file.name: file.read_bytes() for file in Path(folder).iterdir()},)

    def _serve(self, inputs: Tensors) -> Tensors:
        labels = self.targets.values if isinstance(self.targets, Classes) else None
        visible = encode(self.encoder, inputs)
        outputs = model_outputs(self.model or self.dbn, visible, labels)
        if "probabilities" in outputs:  # Sigmoid outputs need not add up to 1.
            outputs["probabilities"] /= tf.reduce_sum(outputs["probabilities"], 1, keepdims=True)
        if "value" in outputs:
            outputs["value"] = self.targets.decode(outputs["value"])
        if "reconstruction" in outputs:
            flat = tf.reshape(outputs["reconstruction"], (-1, self.encoder.width))
            outputs["reconstruction"] = self.encoder.decode(flat)
        if self.alarm is not None:
            score = self.alarm.score(row_errors(self.dbn, visible), self.encoder.novelty(inputs))
            outputs |= {"anomaly_score": score, "is_anomaly": score > self.alarm.threshold}
        return outputs

    def _features(self, depth: int, inputs: Tensors) -> Tensors:
        steps: Any = self.dbn.rbms[:depth]
        if self.model is not None:
            steps = self.model.get_layer("encoder") if self.task == "autoencode" else self.model
            steps = steps.layers[: steps.layers.index(steps.get_layer(f"hidden_{depth}")) + 1]
        values = encode(self.encoder, inputs)
        for step in steps:
            values = step(values)
        return {"features": values}

    def _sample(self, inputs: Tensors) -> Tensors:
        rbms, key = list(self.dbn.rbms), noise.key(inputs["seed"])
        drawn, means = generation.draw(rbms, key, inputs["count"], inputs["steps"])
        return {"samples": self.encoder.decode(drawn), "means": self.encoder.decode(means)}


def run_traced(
    fitted: FittedModel,
    name: Hashable,
    function: Callable[[Tensors], Tensors],
    x: Any,
    rows: Any = None,
) -> dict[str, np.ndarray]:
    """Applies a function of the export's inputs, traced once for each `name`, to read rows."""
    graph = compiled_once(fitted, name, function, xla=False, specs=[fitted.encoder.input_specs])
    chunks = map(graph, input_chunks(x, fitted.encoder, rows))
    return joined([{key: out.numpy() for key, out in chunk.items()} for chunk in chunks])


def joined(chunks: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Joins the outputs of several batches, with strings decoded."""
    outputs = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    if "label" in outputs and outputs["label"].dtype == object:
        texts = [text.decode() if isinstance(text, bytes) else text for text in outputs["label"]]
        outputs["label"] = np.array(texts, object)
    return outputs


def _load_keras(path: Path, kind: type) -> Any:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is missing, cut short, or not a .keras file")
    state = random.getstate()  # Keras draws from it for each stored layer that has no seed.
    model = keras.saving.load_model(path, safe_mode=True)
    random.setstate(state)
    if not isinstance(model, kind):
        raise TypeError(f"it holds a {type(model).__name__}, not a {kind.__name__}")
    return model


def _from_files(files: dict[str, bytes]) -> FittedModel:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return FittedModel.load(
            Path(folder), format_1_zone="local"
        )  # Estimators learn from frames.
