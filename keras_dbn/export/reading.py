"""Opening an export and running it as a server would."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.export.versions import newest_version
from keras_dbn.formats import reporting_damage, require_format
from keras_dbn.serving import SCHEMA_FILE

GRAPH_FILE = "saved_model.pb"


@dataclasses.dataclass
class Export:
    """One version of an export. It is a program: open only those that you trust.

    Attributes:
        path: The version's folder.
        schema: The contents of its `assets/schema.json`.
        loaded: What `tf.saved_model.load` gave.
    """

    path: Path
    schema: dict[str, Any]
    loaded: Any = dataclasses.field(repr=False)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Opens a version's folder, or the newest version in an export directory."""
        path = Path(path)
        if path.is_dir() and not (path / GRAPH_FILE).exists():
            path = newest_version(path) or path
        schema_path = path / "assets" / SCHEMA_FILE
        for needed in (path / GRAPH_FILE, schema_path):
            if not needed.is_file():
                raise InputError(
                    f"{path} is not an export of keras-dbn: it has no {needed.relative_to(path)}. "
                    "Give `model` a folder such as saved_models/NAME."
                )
        what, remedy = f"The export in {path}", "Copy or export it again."
        with reporting_damage(what, remedy):
            schema = json.loads(schema_path.read_bytes())
            number = schema.get("format", 1)
        # Before the graph, which would seem damaged if it had ops from a newer TensorFlow.
        require_format(number, what)
        with reporting_damage(what, remedy):
            return cls(path, schema, tf.saved_model.load(str(path)))

    @property
    def signatures(self) -> list[str]:
        """The names that `run` takes."""
        return list(self.loaded.signatures)

    def asset(self, name: str) -> Path:
        """Returns the path of a file that was exported beside the schema."""
        path = self.path / "assets" / name
        if not path.is_file():
            raise InputError(f"The export in {self.path} has no asset {name}. Check `model`.")
        return path

    def run(self, signature: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Runs a signature on one batch. Strings come back as `str`."""
        if signature not in self.signatures:
            raise InputError(
                f"The export in {self.path} has no {signature!r} signature, only "
                f"{self.signatures}. Give `model` an export of a task that has one."
            )
        function = self.loaded.signatures[signature]
        specs = function.structured_input_signature[1]
        if set(inputs) != set(specs):
            raise InputError(f"{signature!r} takes {sorted(specs)}, but got {sorted(inputs)}.")
        outputs = function(**{key: _tensor(key, inputs[key], specs[key]) for key in specs})
        return {name: as_array(tensor) for name, tensor in outputs.items()}


def _tensor(key: str, values: Any, spec: tf.TensorSpec) -> tf.Tensor:
    array = np.asarray(values, spec.dtype.as_numpy_dtype)
    if not spec.shape.is_compatible_with(array.shape):
        raise InputError(f"Input {key!r} must have shape {spec.shape}, not {array.shape}.")
    return tf.constant(array, spec.dtype)


def as_array(tensor: tf.Tensor) -> np.ndarray:
    """Returns an output with its strings decoded."""
    if tensor.dtype == tf.string:
        return np.vectorize(bytes.decode, otypes=[object])(np.asarray(tensor.numpy(), object))
    return tensor.numpy()
