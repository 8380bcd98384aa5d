"""Running a plain graph's ops one after another."""

import contextlib
import os
import threading
from collections.abc import Iterator

import tensorflow as tf

_TURN = threading.RLock()


@contextlib.contextmanager
def ops_in_turn() -> Iterator[None]:
    """Is quicker for small steps, and keeps the order of sums from depending on a race.

    This executor holds one of TensorFlow's threads and hands each `tf.cond` to another, so it
    hangs unless a second is free. With only one thread, the usual executor goes in turn anyway.
    """
    if _pool_size() < 2 or len(tf.config.list_logical_devices()) > 1:
        yield
        return
    with _TURN, tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
        yield


def _pool_size() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    chosen = tf.config.threading.get_inter_op_parallelism_threads()
    return chosen or int(os.environ.get("TF_NUM_INTEROP_THREADS") or 0) or cores or 1
