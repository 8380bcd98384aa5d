"""What an export is made from."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

DEFAULT_SIGNATURE = "serving_default"
SCHEMA_FILE = "schema.json"

Tensors = dict[str, tf.Tensor]
Signature = tuple[Callable[[Tensors], Tensors], dict[str, tf.TensorSpec]]


@dataclasses.dataclass
class Serving:
    """What an object's `serving()` method returns, so that it can be exported.

    Attributes:
        signatures: By name, a function from a dict of inputs to a dict of outputs, and the
            specs of those inputs. No function may need XLA.
        tables: The lookup tables that the functions use. Their variables are found by tracing.
        schema: JSON values, written to `assets/schema.json`.
        assets: Files to put beside the schema, outside the graph, by name.
    """

    signatures: dict[str, Signature]
    tables: Sequence[Any]
    schema: dict[str, Any]
    assets: dict[str, bytes] = dataclasses.field(default_factory=dict)
