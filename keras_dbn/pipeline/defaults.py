"""The rules that choose each setting from the data's kind and size."""

import dataclasses
import math
from typing import Any

import numpy as np

from keras_dbn.encoding import Encoder
from keras_dbn.encoding.arrays import RangeEncoder
from keras_dbn.errors import InputError
from keras_dbn.models import DBN
from keras_dbn.pipeline.networks import HIDDEN_TYPES
from keras_dbn_settings import Settings

SMALL_DATA = 10_000  # Below this many rows, those held out for validation are missed.
_BY_LAYER = ("hidden_types", "pretrain_epochs", "pretrain_rate")


@dataclasses.dataclass(frozen=True)
class Facts:
    """What the rules may know."""

    rows: int
    labelled_rows: int
    validation_rows: int
    encoder: Encoder

    @property
    def is_image_like(self) -> bool:
        """Whether the inputs are the pixels of an image, all scaled by one range."""
        encoder = self.encoder
        return isinstance(encoder, RangeEncoder) and encoder.are_pixels and encoder.width >= 50


def validation_rows(settings: Settings, labelled_rows: int) -> int:
    """Returns how many rows to hold out. A budget of labels is all spent on training."""
    if settings.labeled_rows:
        if settings.validation_rows:
            raise InputError(
                "`labeled_rows` spends no labels on validation. Drop `validation_rows`."
            )
        return 0
    if settings.validation_rows is not None:
        return settings.validation_rows
    if labelled_rows < 20:
        return 0
    return round(min(0.2 * labelled_rows, max(2000, min(0.05 * labelled_rows, 20_000))))


def complete(settings: Settings, facts: Facts) -> Settings:
    """Fills in whatever is None, except the rates, which `networks` fits to each layer."""
    batch = settings.batch_size or _batch_size(facts.rows)
    settings = settings.with_defaults(batch_size=batch, hidden_units=_widths(settings, facts))
    if settings.task == "unsupervised":
        settings = settings.with_defaults(**_generative(settings, facts))
    elif settings.task == "autoencode":
        settings = settings.with_defaults(**_autoencoder(settings, facts))
    elif facts.is_image_like:
        settings = settings.with_defaults(**_supervised_images(settings, facts))
    else:
        settings = settings.with_defaults(**_supervised_table(settings, facts))
    settings = settings.with_defaults(
        hidden_types="bernoulli",
        pretrain_epochs=epochs_for(5000, facts.rows, batch, most=50),
        pretrain_optimizer="sgd",
        pretrain_momentum=0.9,
        pretrain_schedule="constant",
        weight_decay=1e-4,
        sparsity_target=0.0,
        sampler="cd",
        gibbs_steps=1,
        finetune_schedule="cosine",
        finetune_decay=0.0,
        dropout=0.0,
        input_dropout=0.0,
        patience=0,
    )
    if settings.patience and not facts.validation_rows:
        raise InputError("`patience` needs validation rows, but none are held out.")
    by_layer: dict[str, Any] = {name: _by_layer(settings, name) for name in _BY_LAYER}
    return dataclasses.replace(settings, **by_layer)


def check_stack(settings: Settings, encoder: Encoder) -> None:
    """Refuses, in the flags' terms and before a run begins, a stack that cannot be pretrained."""
    if settings.hidden_types[0] == "gaussian" and encoder.unit_type().unbounded:
        raise InputError(
            "`hidden_types` cannot start with gaussian, because the inputs have Gaussian units. "
            "Start with bernoulli, or give `visible_units='bernoulli'`."
        )
    if settings.sampler == "pt" and "noisy_relu" in settings.hidden_types:
        raise InputError(
            "`sampler='pt'` needs an exact energy, which noisy_relu units do not have. "
            "Give `hidden_types='bernoulli'`, or another `sampler`."
        )
    if settings.sampler != "cd" and settings.pretrain_epochs[0] and encoder.has_gaps:
        raise InputError(
            f"`sampler={settings.sampler!r}` needs complete rows, but the data has gaps. "
            "Use `sampler='cd'`, or fill the gaps first."
        )


def for_stack(settings: Settings, dbn: DBN) -> Settings:
    """Returns the settings for fine-tuning a stack that is already trained."""
    names = {kind: name for name, kind in HIDDEN_TYPES.items()}
    stack: dict[str, Any] = {
        "hidden_units": tuple(rbm.units for rbm in dbn.rbms),
        "hidden_types": tuple(names[type(rbm.hidden)] for rbm in dbn.rbms),
    }
    if settings.hidden_units not in (None, stack["hidden_units"]):
        widths = ",".join(map(str, stack["hidden_units"]))
        raise InputError(
            f"The stack from `pretrained` has the widths {widths}. Drop `hidden_units`."
        )
    return dataclasses.replace(settings, **stack)


def describe(settings: Settings, encoder: Encoder) -> str:
    widths = "-".join(map(str, (encoder.width, *settings.hidden_units)))
    types = ", ".join(dict.fromkeys(settings.hidden_types))
    return (
        f"The network is {widths} (`hidden_units`), with {types} hidden units (`hidden_types`), "
        f"in batches of {settings.batch_size} (`batch_size`)."
    )


def epochs_for(updates: int, rows: int, batch_size: int, *, least: int = 1, most: int) -> int:
    """Returns the number of epochs that makes about so many updates."""
    return int(np.clip(round(updates / math.ceil(rows / batch_size)), least, most))


def _batch_size(rows: int) -> int:
    return 16 if rows < 500 else 32 if rows < SMALL_DATA else 100 if rows < 200_000 else 256


def _widths(settings: Settings, facts: Facts) -> tuple[int, ...]:
    inputs = facts.encoder.width
    width = 500 if facts.is_image_like and inputs >= 256 else 256
    if settings.task == "unsupervised":
        return (width if facts.is_image_like else int(np.clip(4 * inputs, 16, 128)),)
    if settings.task == "autoencode":
        return (width, width // 2, int(np.clip(inputs // 4, min(2, inputs), 30)))
    return (width, width) if facts.is_image_like or facts.labelled_rows >= 2000 else (width,)


def _supervised_images(settings: Settings, facts: Facts) -> dict[str, Any]:
    return {
        "sparsity_target": 0.1,
        "weight_decay": 2e-5,
        "finetune_optimizer": "sgd" if settings.task == "classify" else "adam",
        "finetune_epochs": epochs_for(14_000, facts.rows, settings.batch_size, least=4, most=100),
        "dropout": 0.1,
        "input_dropout": 0.2 if facts.encoder.width >= 256 else 0.1,
    }


def _supervised_table(settings: Settings, facts: Facts) -> dict[str, Any]:
    can_stop = facts.validation_rows > 0 and settings.finetune_epochs is None
    updates = (30_000 if facts.labelled_rows >= 2000 else 6000) if can_stop else 1000
    epochs = epochs_for(updates, facts.labelled_rows, settings.batch_size, least=10, most=200)
    return {
        "hidden_types": "noisy_relu",
        "sparsity_target": 0.5,  # Without this push, many ReLU units fall silent for good.
        "pretrain_epochs": epochs_for(1000, facts.rows, settings.batch_size, most=20),
        "finetune_optimizer": "adam",
        "finetune_epochs": epochs,
        **_regularisation(settings, facts),
        "patience": max(5, epochs // 4) if can_stop else 0,
    }


def _regularisation(settings: Settings, facts: Facts) -> dict[str, float]:
    rows, inputs = facts.labelled_rows, facts.encoder.width
    if settings.task == "regress":  # Dropout would blur a precise relation.
        return {"finetune_decay": float(np.clip(600 / rows, 0.05, 1))}
    return {
        "finetune_decay": 0.05,
        "dropout": 0.3 if rows < 2000 else 0.1,
        # With few rows for each of many inputs, no one input should be relied on.
        "input_dropout": 0.1 if inputs >= max(8, rows / 50) else 0.0,
    }


def _autoencoder(settings: Settings, facts: Facts) -> dict[str, Any]:
    below = len(settings.hidden_units) - 1
    # A linear code needs bounded units under it.
    is_linear = below or not facts.encoder.unit_type().unbounded
    return {
        "hidden_types": ["bernoulli"] * below + ["gaussian" if is_linear else "bernoulli"],
        "finetune_optimizer": "adam",
        "finetune_epochs": epochs_for(12_000, facts.rows, settings.batch_size, least=4, most=200),
        "finetune_rate": 0.005 if settings.finetune_optimizer != "sgd" else None,
        "finetune_decay": 0.02 if settings.finetune_optimizer != "sgd" else None,
        "sparsity_target": 0.1 if facts.is_image_like else 0.0,
        "loss": "squared_error",
    }


def _generative(settings: Settings, facts: Facts) -> dict[str, Any]:
    is_large = facts.encoder.width * settings.hidden_units[0] > 50_000
    return {
        "pretrain_optimizer": "adam",
        "pretrain_schedule": "linear",
        "pretrain_rate": None if is_large or settings.pretrain_optimizer == "sgd" else 0.01,
        "pretrain_epochs": epochs_for(
            8000 if is_large else 30_000, facts.rows, settings.batch_size, least=2, most=200
        ),
        "gibbs_steps": 5 if is_large else 20,
        "weight_decay": max(1e-5, 0.5 / facts.rows),
        "finetune_epochs": 0,
    }


def _by_layer(settings: Settings, name: str) -> tuple | None:
    values, layers = getattr(settings, name), len(settings.hidden_units)
    if values is not None and len(values) not in (1, layers):
        raise InputError(f"`{name}` has {len(values)} values, but the network has {layers} layers.")
    return values and values * (layers // len(values))
