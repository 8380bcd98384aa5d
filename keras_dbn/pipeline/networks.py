"""The Keras models and optimizers that settings describe."""

import functools
import math
from typing import Any

import keras

from keras_dbn import objectives, samplers
from keras_dbn.encoding import Encoder
from keras_dbn.layers import ConvRBM, RBMLayer
from keras_dbn.models import DBN
from keras_dbn.models.rbm_model import default_learning_rate, default_optimizer
from keras_dbn.models.transfer import sgd_limits
from keras_dbn.pipeline import convolutions
from keras_dbn.pipeline.visible import row_shape
from keras_dbn.tasks import StackTask
from keras_dbn.unit_types import Bernoulli, Gaussian, NoisyReLU, UnitType
from keras_dbn_settings import Finetuning, Pretraining

HIDDEN_TYPES: dict[str, type[UnitType]] = {
    "bernoulli": Bernoulli,
    "noisy_relu": NoisyReLU,
    "gaussian": Gaussian,
}
_ADAM_RATE = 0.002
_LEAST_SCALE = 0.05


def make_dbn(settings: Pretraining, encoder: Encoder) -> DBN:
    """Returns a built, untrained stack."""
    rbms: list[RBMLayer] = []
    visible = encoder.unit_type()
    makers = [
        *(functools.partial(ConvRBM, **each) for each in convolutions.arguments(settings, encoder)),
        *(functools.partial(RBMLayer, units) for units in settings.hidden_units),
    ]
    for index, make in enumerate(makers):
        hidden = HIDDEN_TYPES[settings.hidden_types[index]]()
        options = {}
        if settings.convolutions and isinstance(hidden, NoisyReLU):
            # Pixels and pooled features may vary by far less than Gaussian units' usual 1.
            visible = Gaussian(learn_scale=True, min_scale=_LEAST_SCALE)
            options["sparsity_weight"] = 1.0  # Under a weaker push, filters become mere spots.
        seed = (1000 * settings.seed + index) % 2**31
        is_sparse = settings.sparsity_target and not isinstance(hidden, Gaussian)
        decay = settings.weight_decay
        rbm = make(
            visible=visible,
            hidden=hidden,
            objective=_objective(settings, None if index or settings.convolutions else encoder),
            sampler=_sampler(settings),
            kernel_initializer=_kernel_initializer(settings, index, seed),
            kernel_regularizer=keras.regularizers.L2(decay / 2) if decay else None,
            sparsity_target=settings.sparsity_target if is_sparse else None,
            centered=settings.centered,
            seed=seed,
            dtype=settings.precision,
            name=f"rbm_{index + 1}",
            **options,
        )
        rbms.append(rbm)
        visible = Gaussian() if hidden.unbounded else Bernoulli()
    dbn = DBN(rbms, name="dbn")
    dbn.build((None, *row_shape(encoder)))
    return dbn


def copy_dbn(dbn: DBN, precision: str) -> DBN:
    """Returns an equal stack with the given policy, made in the current distribution scope."""
    copy = dbn.with_rbms(
        [type(r).from_config(r.get_config() | {"dtype": precision}) for r in dbn.rbms]
    )
    copy.build((None, *dbn.rbms[0].row_shape))
    copy.set_weights(dbn.get_weights())
    return copy


def pretraining_optimizers(settings: Pretraining, dbn: DBN, rows: int) -> list[keras.Optimizer]:
    """Returns an optimizer for each layer."""
    optimizers = []
    for index, rbm in enumerate(dbn.rbms):
        is_adam = settings.pretrain_optimizer == "adam"
        adam_rate = 2 * _ADAM_RATE
        if settings.convolutions:  # Such a stack is pretrained in a few hundred updates.
            adam_rate = 0.03 if rbm.coupling.is_shared else 0.01
        rate = adam_rate if is_adam else default_learning_rate(rbm)
        rate = settings.pretrain_rate[index] if settings.pretrain_rate else rate
        if rbm.coupling.is_shared and not is_adam:  # The gradient is a sum over the positions.
            rate /= math.prod(rbm.hidden.grid)
        updates = settings.pretrain_epochs[index] * math.ceil(rows / settings.batch_size)
        schedule = _schedule(settings.pretrain_schedule, rate, updates)
        if is_adam:
            optimizers.append(keras.optimizers.Adam(schedule, name="adam"))
        else:
            optimizers.append(default_optimizer(rbm, schedule, settings.pretrain_momentum))
    return optimizers


def finetuning_optimizer(
    task: StackTask, settings: Finetuning, dbn: DBN, rows: int, beta_2: float = 0.999
) -> keras.Optimizer:
    is_adam = settings.finetune_optimizer == "adam"
    divisor, clip = sgd_limits(dbn.rbms)
    rate = task.sgd_rate * min(1, settings.batch_size / 100) / divisor
    rate = settings.finetune_rate or (_ADAM_RATE if is_adam else rate)
    updates = settings.finetune_epochs * math.ceil(rows / settings.batch_size)
    schedule = _schedule(settings.finetune_schedule, rate, updates)
    options = {"weight_decay": settings.finetune_decay or None, "name": "optimizer"}
    if is_adam:
        # An autoencoder's loss is a mean over its inputs, so its gradients are tiny.
        optimizer = keras.optimizers.Adam(schedule, beta_2=beta_2, epsilon=1e-9, **options)
    else:
        optimizer = keras.optimizers.SGD(
            schedule, settings.finetune_momentum, global_clipnorm=clip, **options
        )
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def make_network(
    task: StackTask, settings: Finetuning, dbn: DBN, targets: Any, optimizer: Any = None
) -> keras.Model:
    """Returns the network to fine-tune, with the stack's weights."""
    return task.network(
        dbn,
        targets,
        settings,
        dropout=settings.dropout,
        input_dropout=settings.input_dropout,
        input_noise=settings.input_noise,
        optimizer=optimizer,
        seed=settings.seed % 2**31,
    )


def rescale_relu_layers(network: keras.Sequential) -> None:
    """Gives each hidden layer's kernel half the spread of a random start.

    That only multiplies a ReLU layer's features by a constant. But Adam's steps have one size, and
    hardly move the large weights that pretraining leaves.
    """
    so_far = 1.0
    for layer in network.layers:
        if layer.name.startswith("hidden_") and layer.weights:
            kernel, bias = layer.get_weights()
            factor = math.sqrt(0.5 / kernel[..., 0].size) / (kernel.std() or 1)
            so_far *= factor
            layer.set_weights([kernel * factor, bias * so_far])


def _objective(settings: Pretraining, encoder: Encoder | None) -> objectives.Objective:
    """`encoder` is given for the lowest layer of a dense stack."""
    if settings.pretrain_objective == "likelihood":
        return objectives.Likelihood()
    return objectives.MaskedPrediction(steps=1, groups=encoder.unit_groups() if encoder else None)


def _sampler(settings: Pretraining) -> samplers.Sampler:
    steps = settings.gibbs_steps
    if settings.sampler == "pt":
        return samplers.ParallelTempering(steps, settings.num_chains, settings.num_temperatures)
    if settings.sampler == "pcd":
        return samplers.PersistentCD(steps, settings.num_chains)
    return samplers.ContrastiveDivergence(steps, settings.sample_positive)


def _kernel_initializer(settings: Pretraining, index: int, seed: int) -> Any:
    if settings.initial_weights == "zeros":
        return "zeros"
    if settings.pretrain_epochs[index] or settings.network != "dbn":
        return None
    # Without pretraining a layer needs the larger start that lets gradients through.
    gain = {"bernoulli": 4, "noisy_relu": 2, "gaussian": 1}[settings.hidden_types[index]]
    return keras.initializers.VarianceScaling(gain, seed=seed)


def _schedule(name: str, rate: float, updates: int) -> Any:
    if name == "linear":
        return keras.optimizers.schedules.PolynomialDecay(rate, max(1, updates), 0.0)
    if name == "cosine":
        return keras.optimizers.schedules.CosineDecay(rate, max(1, updates))
    if name == "warm_cosine":
        rising = max(1, updates // 20)
        return keras.optimizers.schedules.CosineDecay(
            0.0, max(1, updates - rising), warmup_target=rate, warmup_steps=rising
        )
    return rate
