"""Keeping compiled functions with the Keras object whose weights they use."""

import functools
import os
from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf

# The experimental oneDNN flags are faster still, but give wrong gradients after an ELU.
_XLA_FLAGS = (
    "--xla_cpu_prefer_vector_width=512",  # Saves a tenth of a large step.
    # Then a small step is not handed from thread to thread, which saves a fifth.
    "--xla_cpu_enable_concurrency_optimized_scheduler=false",
    # That emitter calls memcpy for every 16 numbers unless the width is a multiple of 16, which
    # makes adding a step to the kernel five times slower.
    "--xla_backend_extra_options=xla_cpu_disable_tiled_emitter",
)
_VERSIONS_WITH_THOSE_FLAGS = ("2.22.",)  # XLA ends the process if it meets a flag that it has lost.


class _Store:
    """Holds a dictionary where Keras's saving and tracking do not look."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple:
        return _Store, ()


def store_of(owner: Any) -> dict[Hashable, Any]:
    """Returns a dictionary that lives and dies with `owner`, and is never saved or copied."""
    if not hasattr(owner, "_keras_dbn_store"):
        owner._keras_dbn_store = _Store()
    return owner._keras_dbn_store.entries


def compiled_once(
    owner: Any, name: Hashable, function: Callable, xla: bool = True, specs: Any = None
) -> Callable:
    """Returns the `tf.function` that `owner` keeps under `name`, made from `function` at first.

    `specs` is its input signature, if one trace should serve inputs of several shapes.
    """
    store = store_of(owner)
    if name not in store:
        if xla:
            _tune_xla()
        # TensorFlow warns of retracing if owners share a method, but each partial is new.
        store[name] = tf.function(
            functools.partial(function), specs, jit_compile=xla, autograph=False
        )
    return store[name]


@functools.cache
def _tune_xla() -> None:
    """Sets our flags unless the user has some. XLA reads them once, for the whole process."""
    if "XLA_FLAGS" in os.environ or not tf.__version__.startswith(_VERSIONS_WITH_THOSE_FLAGS):
        return
    os.environ["XLA_FLAGS"] = " ".join(_XLA_FLAGS)
    try:
        with tf.init_scope():
            tf.function(tf.negative, jit_compile=True, autograph=False)(tf.constant(0.0))
    finally:  # So that another XLA, such as JAX's or a child process's, never sees them.
        del os.environ["XLA_FLAGS"]
