"""Choosing how a plain graph runs: its ops one after another, or on TensorFlow's threads."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_dbn.training.executables import functions_in

_IN_TURN = "SINGLE_THREADED_EXECUTOR"
_BRANCHING_OPS = ("If", "StatelessIf", "Case", "StatelessCase")
_DEPTHS: weakref.WeakKeyDictionary = weakref.WeakKeyDictionary()
_TURN = threading.RLock()


def call_in_turn(function: Any, *arguments: Any) -> Callable:
    """Returns what runs a `tf.function`'s ops in turn, or the function itself if that could hang.

    In turn, small steps are quicker, and the order of a sum cannot depend on a race. But that
    executor holds one of TensorFlow's threads, and one more for each level of `tf.cond`.
    """
    if _pool_size() < 2 or len(tf.config.list_logical_devices()) > 1:
        return function
    with tf.experimental.function_executor_type(_IN_TURN):
        trace = function.get_concrete_function(*arguments)
    if trace not in _DEPTHS:
        _DEPTHS[trace] = _branching_depth(trace.graph.as_graph_def())

    def call(*given: Any) -> Any:
        with _TURN, tf.experimental.function_executor_type(_IN_TURN):
            return function(*given)

    return call if _DEPTHS[trace] < 2 else function


def _branching_depth(graph: Any) -> int:
    bodies = {function.signature.name: function.node_def for function in graph.library.function}

    def depth(node: Any) -> int:
        called = [name for value in node.attr.values() for name in functions_in(value)]
        inner = (depth(each) for name in called for each in bodies.get(name, ()))
        return (node.op in _BRANCHING_OPS) + max(inner, default=0)

    return max(map(depth, graph.node))


def _pool_size() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    chosen = tf.config.threading.get_inter_op_parallelism_threads()
    return chosen or int(os.environ.get("TF_NUM_INTEROP_THREADS") or 0) or cores or 1
