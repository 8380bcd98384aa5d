"""What the processes of one job must settle between them."""

import keras
import tensorflow as tf

# The stock callbacks that write files, which only the chief should run.
WRITERS = (keras.callbacks.TensorBoard, keras.callbacks.CSVLogger, keras.callbacks.ModelCheckpoint)


def is_chief(strategy: tf.distribute.Strategy | None = None) -> bool:
    """Returns whether this process is the one that writes, under the given or current strategy."""
    resolver = (strategy or tf.distribute.get_strategy()).cluster_resolver
    if resolver is None or resolver.task_type is None:
        return True
    first = "chief" if "chief" in resolver.cluster_spec().as_dict() else "worker"
    return (resolver.task_type, resolver.task_id) == (first, 0)


def sum_over_replicas(strategy: tf.distribute.Strategy, value: int) -> int:
    """Adds this process's value once for each of its replicas. It waits for all the workers."""
    if strategy.num_replicas_in_sync == 1:
        return value
    own = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant(value, tf.int64)
    )
    return int(strategy.reduce("sum", own, axis=None))
