"""A trained model together with its encoding: raw data in, the user's own values out."""

import dataclasses
import functools
import json
import random
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from keras_dbn.compiled import compiled_once
from keras_dbn.encoding import Encoder, encoder_from_config, targets_from_config
from keras_dbn.errors import InputError
from keras_dbn.export import Serving
from keras_dbn.export.outputs import flat_rows
from keras_dbn.export.reading import as_array
from keras_dbn.files import written_whole
from keras_dbn.formats import require_format, with_format
from keras_dbn.models import DBN
from keras_dbn.models.averaging import first_member
from keras_dbn.noise import resolve_seed
from keras_dbn.pipeline.class_rows import class_rows
from keras_dbn.pipeline.completer import Completer
from keras_dbn.pipeline.visible import encode, input_chunks, unknown_values
from keras_dbn.serving import DEFAULT_SIGNATURE, Tensors
from keras_dbn.tasks import STACK_TASKS, Classify, StackTask
from keras_dbn.tasks.alarm import Alarm
from keras_dbn.tasks.class_drawing import LABELLED
from keras_dbn.tasks.drawing import drawing_schema
from keras_dbn.tasks.intervals import Intervals

DESCRIPTION_FILE = "model.json"
MACHINE_FILE = "{}_machine.keras"


@dataclasses.dataclass(eq=False)
class FittedModel:
    """What the pipeline trains and `kd.load_run` opens. It answers as its export does.

    Attributes:
        task: The job that it does.
        encoder: From raw values to visible units.
        dbn: The pretrained stack.
        model: The fine-tuned network, on encoded rows; None if the task is unsupervised.
        targets: The classes or the targets' scaling, for a supervised task.
        alarm: The anomaly threshold, if the task is unsupervised.
        target_names: The columns that the targets came from, for a table.
        intervals: What gives `lower` and `upper`, for a regressor.
        machines: Those that do a job better than the stack can, by the job's name.
    """

    task: StackTask
    encoder: Encoder
    dbn: DBN
    model: Any
    targets: Any = None
    alarm: Alarm | None = None
    target_names: tuple[str, ...] = ()
    intervals: Intervals | None = None
    machines: dict[str, Any] = dataclasses.field(default_factory=dict)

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
        name = self.task.answer
        return self.task.prediction(self, self.outputs(x, rows, keep=[name])[name])

    def predict_proba(self, x: Any, rows: Any = None) -> np.ndarray:
        """Returns a column for each class, in the order of `targets.values`."""
        if not isinstance(self.task, Classify):
            raise InputError(
                f"Only a classifier gives probabilities, and this task is {self.task.name}."
            )
        return self.outputs(x, rows, keep=["probabilities"])["probabilities"]

    def transform(self, x: Any, layer: int = -1) -> np.ndarray:
        """Returns a hidden layer's features, after any fine-tuning. The lowest layer is 0."""
        depth = len(self.dbn.rbms)
        if not -depth <= layer < depth:
            raise InputError(f"`layer` must be from {-depth} to {depth - 1}, not {layer}.")
        features = functools.partial(self._features, layer % depth + 1)
        return run_traced(self, ("features", layer % depth), features, self.read(x))["features"]

    def impute(self, x: Any, *, draw: bool = False, seed: int | None = None) -> Any:
        """Returns `x` with its gaps filled, in its own types; with `draw`, by a sample."""
        completer, values = self.completer("fill gaps"), self.read(x)
        for note in completer.unfillable(x):
            warnings.warn(note, stacklevel=2)
        fills = completer.fills(values, resolve_seed(seed) if draw else None)
        return completer.filled(x, values, fills)

    def sample(self, n: int, *, given: Mapping | None = None, seed: int | None = None) -> Any:
        """Returns new rows: a data frame, or an array. `given` fixes the values of some columns."""
        if LABELLED in self.machines:
            return class_rows(self._completer(self.schema()), n, given or {}, resolve_seed(seed))
        return self.completer("draw rows").new_rows(n, given or {}, resolve_seed(seed))

    def forecast(self, history: Any) -> Any:
        """Refuses. For a run that can do this, `kd.load_run` gives a `Forecaster`."""
        raise InputError(
            f"Only a model trained with `horizon` can forecast, and this task is {self.task.name}."
        )

    def completer(self, purpose: str) -> Completer:
        """Returns what runs the signatures that fill gaps and draw rows."""
        if self.task.is_finetuned:
            raise InputError(
                f"Only an unsupervised model can {purpose}, and this task is {self.task.name}."
            )
        return self._completer(drawing_schema(self))

    def _completer(self, schema: dict[str, Any]) -> Completer:
        signatures = self.task.signatures(self)

        def run(name: str, inputs: dict[str, Any]) -> dict[str, np.ndarray]:
            function, specs = signatures[name]
            graph = compiled_once(self, ("signature", name), function, xla=False, specs=[specs])
            return {key: as_array(output) for key, output in graph(inputs).items()}

        return Completer(run, self.encoder, schema)

    def serving(self) -> Serving:
        """Describes the export, for `kd.export_saved_model`."""
        default = {DEFAULT_SIGNATURE: (self._serve, self.encoder.input_specs)}
        return Serving(default | self.task.signatures(self), [], self.schema())

    def schema(self) -> dict[str, Any]:
        """Returns all but the weights, as JSON values."""
        schema = with_format({"task": self.task.name, "target_names": list(self.target_names)})
        schema |= {"machines": list(self.machines)} if self.machines else {}
        return schema | self.task.schema(self) | self.encoder.schema()

    def save(self, folder: Path) -> None:
        """Writes `dbn.keras`, `model.keras`, `model.json` and a file for each of `machines`."""
        models = {"dbn.keras": self.dbn, "model.keras": self.model or self.dbn}
        models |= {MACHINE_FILE.format(job): model for job, model in self.machines.items()}
        for name, model in models.items():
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
                "intervals": Intervals(**schema["intervals"]) if "intervals" in schema else None,
                "target_names": tuple(schema["target_names"]),
            }
            dbn = _load_keras(path := folder / "dbn.keras", DBN)
            model = None
            if (task := STACK_TASKS[schema["task"]]).is_finetuned:
                model = _load_keras(path := folder / "model.keras", keras.Sequential)
            if dbn.rbms[0].visible.width != parts["encoder"].width or (
                model is not None and model.input_shape[1:] != tuple(dbn.rbms[0].row_shape)
            ):
                raise ValueError("it belongs to another run")
            parts["machines"] = {}
            for job in schema.get("machines", ()):
                path = folder / MACHINE_FILE.format(job)
                parts["machines"][job] = _load_keras(path, keras.Model)
        except InputError:
            raise
        except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            reason = str(error).partition("\n")[0][:200]
            raise InputError(f"{path} is damaged or is not keras-dbn's: {reason}") from error
        return cls(task, dbn=dbn, model=model, **parts)

    def __reduce__(self) -> tuple:
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder))
            return _from_files, ({file.name: file.read_bytes() for file in Path(folder).iterdir()},)

    def _serve(self, inputs: Tensors) -> Tensors:
        return self.task.outputs(self, inputs, encode(self.encoder, inputs))

    def _features(self, depth: int, inputs: Tensors) -> Tensors:
        values = encode(self.encoder, inputs)
        for layer in self.task.hidden_layers(self, depth):
            values = layer(values)
        has_maps = self.dbn.rbms[0].coupling.is_shared
        return {"features": flat_rows(values) if has_maps else first_member(values)}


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
    for name, values in outputs.items():
        if values.dtype == object:
            texts = [text.decode() if isinstance(text, bytes) else text for text in values]
            outputs[name] = np.array(texts, object)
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
