"""Keeping compiled functions with the Keras object whose weights they use."""

from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf


class _Store:
    """Holds a dictionary where Keras's saving and tracking do not look."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple:
        return _Store, ()


def store_of(owner: Any) -> dict[Hashable, Any]:
    """Returns a dictionary that lives and dies with `owner`, and is never saved or copied."""
    return vars(owner).setdefault("_keras_dbn_store", _Store()).entries


def compiled_once(owner: Any, name: Hashable, function: Callable, xla: bool = True) -> Callable:
    """Returns the `tf.function` that `owner` keeps under `name`, made from `function` at first."""
    store = store_of(owner)
    if name not in store:
        store[name] = tf.function(function, jit_compile=xla, autograph=False)
    return store[name]
