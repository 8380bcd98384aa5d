"""The defaults that all tasks share."""

import dataclasses
from typing import Any

from keras_dbn.encoding import Encoder
from keras_dbn.errors import InputError
from keras_dbn.layers import ConvRBM
from keras_dbn.models import DBN
from keras_dbn.pipeline.convolutions import each_layer
from keras_dbn.pipeline.networks import HIDDEN_TYPES
from keras_dbn.tasks import Sizes, StackTask, Supervised
from keras_dbn.tasks.task import is_image_like
from keras_dbn_settings import (
    BY_LAYER,
    DISTORTIONS,
    Finetuning,
    Network,
    Pretraining,
    Settings,
    Splitting,
)

SMALL_DATA = 10_000  # Below this many rows, those held out for validation are missed.


def with_members(task: StackTask, settings: Settings, encoder: Encoder, alone: bool) -> Settings:
    """Fills in `members`. Only a table's network has several, unless it is to be `alone`."""
    if not isinstance(task, Supervised):
        return dataclasses.replace(settings, members=1)
    is_table = not (is_image_like(encoder) or settings.convolutions or settings.window)
    if not is_table and settings.members not in (None, 1):
        raise InputError("`members` is for tables, but these rows are pixels or signals. Drop it.")
    distortions = [name for name in DISTORTIONS if getattr(settings, name)]
    if distortions and settings.members not in (None, 1):
        raise InputError(f"`{distortions[0]}` needs `members=1`.")
    alone |= not is_table or bool(distortions) or settings.finetune_epochs == 0
    return settings.with_defaults(members=1 if alone else 5)


def validation_rows(settings: Splitting, labelled_rows: int) -> int:
    """Returns how many rows to hold out. A budget of labels is all spent on training."""
    if settings.labeled_rows or labelled_rows < 20:
        return 0
    return round(min(0.2 * labelled_rows, max(2000, min(0.05 * labelled_rows, 20_000))))


def batch_size(settings: Finetuning, rows: int, labelled: int) -> int:
    if settings.members > 1:
        return settings.batch_size or (
            min(128, max(32, labelled // 8)) if labelled < 50_000 else 256
        )
    usual = 16 if rows < 500 else 32 if rows < SMALL_DATA else 100 if rows < 200_000 else 256
    return settings.batch_size or usual


def complete(task: StackTask, settings: Settings, sizes: Sizes) -> Settings:
    """Fills in whatever is None, except the rates and a decay that validation rows choose."""
    settings = settings.with_defaults(
        batch_size=sizes.batch_size,
        hidden_units=task.hidden_units(sizes),
    )
    own = task.defaults(settings, sizes)
    settings = settings.with_defaults(**own)
    settings = settings.with_defaults(
        hidden_types="bernoulli",
        pretrain_objective="likelihood",
        pretrain_epochs=sizes.epochs(5000, most=50),
        pretrain_optimizer="sgd",
        pretrain_momentum=0.9,
        pretrain_schedule="constant",
        weight_decay=own.get("weight_decay", 1e-4),
        sparsity_target=0.0,
        sampler="cd",
        gibbs_steps=1,
        finetune_schedule="cosine",
        finetune_decay=0.0 if settings.members == 1 else None,  # Members try two.
        dropout=0.0,
        input_dropout=0.0,
        input_shift=0,
        input_gain=0.0,
        patience=0,
    )
    if settings.patience and not sizes.validation_rows:
        raise InputError("`patience` needs validation rows, but none are held out.")
    layers = len(settings.convolutions) + len(settings.hidden_units)
    by_layer: dict[str, Any] = {name: each_layer(settings, name, layers) for name in BY_LAYER}
    return dataclasses.replace(settings, **by_layer)


def check_stack(settings: Pretraining, encoder: Encoder) -> None:
    """Refuses, before a run begins, a stack that cannot be pretrained."""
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
    is_sampled = settings.pretrain_epochs[0] or settings.network == "classification_rbm"
    if settings.sampler != "cd" and is_sampled and encoder.has_gaps:
        raise InputError(
            f"`sampler={settings.sampler!r}` needs complete rows, but the data has gaps. "
            "Use `sampler='cd'`, or fill the gaps first."
        )


def for_stack(settings: Settings, dbn: DBN) -> Settings:
    """Returns the settings for fine-tuning a stack that is already trained."""
    names = {kind: name for name, kind in HIDDEN_TYPES.items()}
    shared = [rbm for rbm in dbn.rbms if isinstance(rbm, ConvRBM)]
    sizes: dict[str, Any] = {
        "hidden_units": tuple(rbm.units for rbm in dbn.rbms if rbm not in shared),
        "filters": tuple(rbm.units for rbm in shared) or (0,),
        "kernel_size": tuple(rbm.kernel.shape[0] for rbm in shared) or None,
        "strides": tuple(rbm.coupling.strides for rbm in shared) or None,
        "pool_size": tuple(rbm.pool_size for rbm in shared) or None,
    }
    for name, values in sizes.items():
        if getattr(settings, name) not in (None, values):
            found = ",".join(map(str, values or ["none"]))
            kind = "widths" if name == "hidden_units" else name.replace("_", " ")
            raise InputError(f"The stack from `pretrained` has the {kind} {found}. Drop `{name}`.")
    types = tuple(names[type(rbm.hidden.base())] for rbm in dbn.rbms)
    return dataclasses.replace(settings, **sizes, hidden_types=types)


def describe(settings: Network, encoder: Encoder) -> str:
    widths = "-".join(map(str, (encoder.width, *settings.hidden_units)))
    types = ", ".join(dict.fromkeys(settings.hidden_types))
    layout = f"is {widths} (`hidden_units`)"
    if settings.convolutions:
        sizes = ("filters", "kernel_size", "strides", "pool_size", "hidden_units")
        listed = (f"`{name}` {','.join(map(str, getattr(settings, name)))}" for name in sizes)
        layout = f"is convolutional ({'; '.join(listed)})"
    return (
        f"The network {layout}, with {types} hidden units (`hidden_types`), "
        f"in batches of {settings.batch_size} (`batch_size`)."
    )
