"""Sharing XLA's executables between models whose steps have equal graphs.

TensorFlow keeps every executable, about 17 MB, until the process ends. It files them under the
name of the trace, which is new for each model. So a graph that has been compiled before is run
through its first trace, with the new model's variables.
"""

import functools
import hashlib
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_dbn.training.patches import unchecked_call

_FIRST_TRACES: dict[bytes, tf.types.experimental.AtomicFunction] = {}
_CALLS: weakref.WeakKeyDictionary = weakref.WeakKeyDictionary()
# A first trace keeps its variables alive, which for larger ones would cost more than it saves.
_BYTES = 2**26
# Labels that differ from model to model, and change nothing that is computed.
_LABELS = ("_user_specified_name", "_class", "_gradient_op_type")


def shared_call(function: Any, *arguments: Any) -> Callable:
    """Returns what runs a `tf.function` with `jit_compile=True` on arguments like these.

    It does not check them again: they must have the same shapes, dtypes and Python values.
    """
    trace = function.get_concrete_function(*arguments)
    if trace not in _CALLS:
        first = trace.inference_fn
        if sum(each.shape.num_elements() * each.dtype.size for each in trace.variables) < _BYTES:
            first = _FIRST_TRACES.setdefault(_fingerprint(trace), first)
        _CALLS[trace] = first
    return functools.partial(unchecked_call, _CALLS[trace], trace.captured_inputs)


def functions_in(attribute: Any) -> list[str]:
    """Returns the names of the functions that an attribute of a graph's node refers to."""
    called = [attribute.func] if attribute.HasField("func") else attribute.list.func
    return [function.name for function in called]


def _fingerprint(trace: Any) -> bytes:
    """Returns a hash of all that a trace computes, whatever its nodes and functions are called."""
    definition = trace.graph.as_graph_def(add_shapes=True)
    library = {function.signature.name: function for function in definition.library.function}

    def of_function(name: str) -> tuple:
        function = library[name]
        inputs = {each.name: each.type for each in function.signature.input_arg}
        outputs = [function.ret[each.name] for each in function.signature.output_arg]
        effects = [f"^{node}" for node in function.control_ret.values()]
        return list(inputs.values()), of_nodes(function.node_def, list(inputs), outputs + effects)

    def of_attribute(value: Any) -> Any:
        called = [of_function(name) for name in functions_in(value)]
        return called or value.SerializeToString(deterministic=True)

    def of_nodes(nodes: Any, inputs: list[str], outputs: list[str]) -> list:
        places = {name: place for place, name in enumerate([*inputs, *(n.name for n in nodes)])}

        def of_edges(edges: Any) -> tuple:
            values = [edge.partition(":") for edge in edges if edge[0] != "^"]
            controls = sorted(places[edge[1:]] for edge in edges if edge[0] == "^")
            return [(places[node], port) for node, _, port in values], controls

        def of_node(node: Any) -> tuple:
            kept = sorted(set(node.attr).difference(_LABELS))
            attributes = [(name, of_attribute(node.attr[name])) for name in kept]
            return node.op, node.device, of_edges(node.input), attributes

        return [*map(of_node, nodes), of_edges(outputs)]

    ends = [tensor.name for tensor in (*trace.inputs, *trace.outputs)]
    forms = trace.structured_input_signature, trace.function_type.output
    return hashlib.sha256(repr((of_nodes(definition.node, [], ends), forms)).encode()).digest()
