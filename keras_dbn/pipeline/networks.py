"""The Keras models and optimizers that settings describe."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import samplers
from keras_dbn.encoding import Classes, Encoder
from keras_dbn.errors import InputError
from keras_dbn.layers import RBMLayer
from keras_dbn.models import DBN
from keras_dbn.models.rbm_model import default_learning_rate, default_optimizer
from keras_dbn.models.transfer import sgd_limits
from keras_dbn.pipeline.visible import row_shape
from keras_dbn.unit_types import Bernoulli, Gaussian, NoisyReLU, UnitType
from keras_dbn_settings import Settings

HIDDEN_TYPES: dict[str, type[UnitType]] = {
    "bernoulli": Bernoulli,
    "noisy_relu": NoisyReLU,
    "gaussian": Gaussian,
}
_ADAM_RATE = 0.002
_LIVELY_SPREAD = 0.1  # A ReLU unit that has learnt something varies by about 0.2 or more.


def make_dbn(settings: Settings, encoder: Encoder) -> DBN:
    """Returns a built, untrained stack."""
    rbms: list[RBMLayer] = []
    visible = encoder.unit_type()
    for index, units in enumerate(settings.hidden_units):
        hidden = HIDDEN_TYPES[settings.hidden_types[index]]()
        seed = (1000 * settings.seed + index) % 2**31
        is_sparse = settings.sparsity_target and not isinstance(hidden, Gaussian)
        decay = settings.weight_decay
        rbm = RBMLayer(
            units,
            visible=visible,
            hidden=hidden,
            sampler=_sampler(settings),
            kernel_initializer=_kernel_initializer(settings, index, seed),
            kernel_regularizer=keras.regularizers.L2(decay / 2) if decay else None,
            sparsity_target=settings.sparsity_target if is_sparse else None,
            centered=settings.centered,
            seed=seed,
            dtype=settings.precision,
            name=f"rbm_{index + 1}",
        )
        rbms.append(rbm)
        visible = Gaussian() if hidden.unbounded else Bernoulli()
    dbn = DBN(rbms, name="dbn")
    dbn.build((None, *row_shape(encoder)))
    return dbn


def copy_dbn(dbn: DBN, precision: str) -> DBN:
    """Returns an equal stack with the given policy, made in the current distribution scope."""
    copy = DBN(
        [RBMLayer.from_config(r.get_config() | {"dtype": precision}) for r in dbn.rbms], name="dbn"
    )
    copy.build((None, *dbn.rbms[0].row_shape))
    copy.set_weights(dbn.get_weights())
    return copy


def with_faded_units_renewed(dbn: DBN, inputs: tf.Tensor, settings: Settings) -> DBN:
    """Returns a copy in which ReLU units that hardly vary have random weights again.

    Where the columns are independent, the best RBM has no weights, which is the worst place for
    fine-tuning to start.
    """
    dbn, generator = copy_dbn(dbn, settings.precision), np.random.default_rng(settings.seed)
    for rbm in dbn.rbms:
        if isinstance(rbm.hidden, NoisyReLU):
            faded = np.maximum(0, 1 - np.std(rbm.call(inputs), axis=0) / _LIVELY_SPREAD)
            fresh = generator.normal(0, math.sqrt(2 / rbm.visible.width), rbm.kernel.shape)
            rbm.kernel.assign(rbm.kernel.numpy() + faded * fresh)
            rbm.hidden.bias.assign(rbm.hidden.bias.numpy() * (1 - faded))
        inputs = rbm.call(inputs)
    return dbn


def pretraining_optimizers(settings: Settings, dbn: DBN, rows: int) -> list[keras.Optimizer]:
    """Returns an optimizer for each layer."""
    optimizers = []
    for index, rbm in enumerate(dbn.rbms):
        is_adam = settings.pretrain_optimizer == "adam"
        rate = 2 * _ADAM_RATE if is_adam else default_learning_rate(rbm)
        rate = settings.pretrain_rate[index] if settings.pretrain_rate else rate
        updates = settings.pretrain_epochs[index] * math.ceil(rows / settings.batch_size)
        schedule = _schedule(settings.pretrain_schedule, rate, updates)
        if is_adam:
            optimizers.append(keras.optimizers.Adam(schedule, name="adam"))
        else:
            optimizers.append(default_optimizer(rbm, schedule, settings.pretrain_momentum))
    return optimizers


def finetuning_optimizer(settings: Settings, dbn: DBN, rows: int) -> keras.Optimizer:
    is_adam = settings.finetune_optimizer == "adam"
    divisor, clip = sgd_limits(dbn.rbms)
    rate = 0.3 * min(1, settings.batch_size / 100) / divisor
    if settings.task != "classify":
        rate /= 20
    rate = settings.finetune_rate or (_ADAM_RATE if is_adam else rate)
    updates = settings.finetune_epochs * math.ceil(rows / settings.batch_size)
    schedule = _schedule(settings.finetune_schedule, rate, updates)
    options = {"weight_decay": settings.finetune_decay or None, "name": "optimizer"}
    if is_adam:
        # An autoencoder's loss is a mean over its inputs, so its gradients are tiny.
        optimizer = keras.optimizers.Adam(schedule, epsilon=1e-9, **options)
    else:
        optimizer = keras.optimizers.SGD(
            schedule, settings.finetune_momentum, global_clipnorm=clip, **options
        )
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def make_network(settings: Settings, dbn: DBN, targets: Any, optimizer: Any = None) -> keras.Model:
    """Returns the network to fine-tune, with the stack's weights."""
    seed = settings.seed % 2**31
    options = {
        "dropout": settings.dropout,
        "input_dropout": settings.input_dropout,
        "input_noise": settings.input_noise,
        "optimizer": optimizer,
    }
    if settings.task == "autoencode":
        if settings.loss == "cross_entropy" and dbn.rbms[0].visible.unbounded:
            raise InputError("--loss=cross_entropy needs inputs in [0, 1]. Use squared_error.")
        loss = "binary_crossentropy" if settings.loss == "cross_entropy" else "mean_squared_error"
        return dbn.to_autoencoder(loss=loss, seed=seed, **options)
    if not isinstance(targets, Classes):
        return dbn.to_regressor(targets.count, seed=seed, **options)
    if settings.output_activation == "sigmoid":
        # Glorot's range for sigmoid units: 4 * sqrt(6 / (fan_in + fan_out)).
        initializer = keras.initializers.VarianceScaling(16, "fan_avg", "uniform", seed)
        options |= {"output_initializer": initializer, "loss": "binary_crossentropy"}
    if settings.loss == "squared_error":
        options["loss"] = "mean_squared_error"
    if smoothing := settings.label_smoothing:
        options["loss"] = keras.losses.CategoricalCrossentropy(label_smoothing=smoothing)
    margin = settings.margin if optimizer else 0.0  # Only training needs it: a run's file is stock.
    options |= {"output_activation": settings.output_activation, "margin": margin}
    return dbn.to_classifier(len(targets.values), seed=seed, **options)


def _sampler(settings: Settings) -> samplers.Sampler:
    steps = settings.gibbs_steps
    if settings.sampler == "pt":
        return samplers.ParallelTempering(steps, settings.num_chains, settings.num_temperatures)
    if settings.sampler == "pcd":
        return samplers.PersistentCD(steps, settings.num_chains)
    return samplers.ContrastiveDivergence(steps, settings.sample_positive)


def _kernel_initializer(settings: Settings, index: int, seed: int) -> Any:
    if settings.initial_weights == "zeros":
        return "zeros"
    if settings.pretrain_epochs[index]:
        return None
    # Without pretraining a layer needs the larger start that lets gradients through.
    gain = {"bernoulli": 4, "noisy_relu": 2, "gaussian": 1}[settings.hidden_types[index]]
    return keras.initializers.VarianceScaling(gain, seed=seed)


def _schedule(name: str, rate: float, updates: int) -> Any:
    if name == "linear":
        return keras.optimizers.schedules.PolynomialDecay(rate, max(1, updates), 0.0)
    if name == "cosine":
        return keras.optimizers.schedules.CosineDecay(rate, max(1, updates))
    return rate
