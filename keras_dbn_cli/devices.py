"""`--strategy`, and what it runs on."""

import tensorflow as tf

from keras_dbn.errors import InputError


def make_strategy(name: str) -> tf.distribute.Strategy:
    """Returns the strategy. For `multi_worker`, it waits until every worker has started."""
    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    if name == "multi_worker":
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster: {error}") from error
    return tf.distribute.get_strategy()


def describe(strategy: tf.distribute.Strategy) -> str:
    name = "the CPU"
    if gpus := tf.config.list_physical_devices("GPU"):
        name = f"the GPU ({tf.config.experimental.get_device_details(gpus[0]).get('device_name')})"
    replicas = strategy.num_replicas_in_sync
    return name + f", with {replicas} replicas" * (replicas > 1)
