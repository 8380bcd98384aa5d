"""The networks besides the DBN: what each cannot be combined with, and its defaults."""

from typing import Any

from keras_dbn.errors import InputError
from keras_dbn.models import DBM
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.tasks import Autoencode, Classify, Sizes, StackTask
from keras_dbn_settings import Settings

WITH_LABELS = ("up_down", "classification_rbm")
# Those that only some networks have, with these networks.
_OWN_SETTINGS = {
    "joint_epochs": ("dbm",),
    "joint_rate": ("dbm",),
    "mean_field_steps": ("dbm",),
    "joint_steps": ("dbm", "up_down"),
    "generative_weight": ("classification_rbm",),
    "discriminative_weight": ("up_down",),
}
# The values that the networks allow, and those that they allow without backpropagation.
_FOR_ALL = {"members": 1, "compare_scratch": False}
_WITHOUT_BACKPROPAGATION = {
    "dropout": 0,
    "input_shift": 0,
    "input_gain": 0,
    "input_noise": 0,
    "margin": 0,
    "label_smoothing": 0,
    "output_activation": "softmax",
    "loss": "cross_entropy",
}
_ALLOWED: dict[str, dict[str, Any]] = {
    "dbm": _FOR_ALL,
    "up_down": _FOR_ALL | _WITHOUT_BACKPROPAGATION | {"input_dropout": 0},
    "classification_rbm": _FOR_ALL
    | _WITHOUT_BACKPROPAGATION
    | {"pretrain_objective": "likelihood"},
}


def check_choice(task: StackTask, settings: Settings, pretrained: FittedModel | None) -> None:
    """Refuses settings that the network has no use for, or cannot work with."""
    network, named = settings.network, f"`network={settings.network!r}`"
    for name, owners in _OWN_SETTINGS.items():
        if getattr(settings, name) is not None and network not in owners:
            listed = " or ".join(f"`network={owner!r}`" for owner in owners)
            raise InputError(f"`{name}` is only for {listed}. Drop it, or choose that network.")
    if pretrained and isinstance(pretrained.dbn, DBM) and network != "dbm":
        raise InputError("`pretrained` holds a deep Boltzmann machine. Give `network='dbm'`.")
    if network == "dbn":
        return
    if network in WITH_LABELS and not isinstance(task, Classify):
        raise InputError(
            f"{named} models a class beside the inputs, but the task is {task.name}. Give it "
            "classes to learn, or choose `network='dbm'` or `network='dbn'`."
        )
    if settings.convolutions:
        raise InputError(
            f"{named} has only dense layers. Drop `filters`, or a `pretrained` with them."
        )
    for name, allowed in _ALLOWED[network].items():
        if (value := getattr(settings, name)) not in (None, allowed):
            raise InputError(f"{named} cannot be combined with `{name}={value!r}`. Drop it.")
    whose = "those of `pretrained`" if pretrained else "`hidden_types`"
    if others := sorted(set(settings.hidden_types or ()) - {"bernoulli"}):
        raise InputError(f"{named} needs bernoulli hidden units, but {whose} are {others[0]}.")
    layers, is_deep = len(settings.hidden_units or ()), network != "classification_rbm"
    if layers and (layers > 1) != is_deep:
        raise InputError(
            f"{named} needs {'two or more hidden layers' if is_deep else 'one hidden layer'}, but "
            f"{'`pretrained`' if pretrained else '`hidden_units`'} has {layers}."
        )


def with_own_defaults(task: StackTask, settings: Settings, sizes: Sizes) -> Settings:
    """Fills in what differs from a DBN's defaults."""
    if settings.network == "dbn":
        return settings
    own = {"dbm": _for_dbm, "up_down": _for_up_down, "classification_rbm": _for_classification_rbm}
    return settings.with_defaults(**own[settings.network](task, settings, sizes)).with_defaults(
        hidden_types="bernoulli",
        pretrain_objective="likelihood",
        pretrain_optimizer="adam",
        pretrain_schedule="linear",
        weight_decay=1e-4,
        sparsity_target=0.0,
    )


def _for_dbm(task: StackTask, settings: Settings, sizes: Sizes) -> dict[str, Any]:
    epochs = sizes.epochs(2000 if sizes.is_image_like else 500, most=30)
    is_code = isinstance(task, Autoencode)
    return _by_adam(settings, _adam_rate(sizes) / 2) | {
        "hidden_units": task.hidden_units(sizes) if is_code else _two_layers(sizes),
        "pretrain_epochs": sizes.epochs(3000 if sizes.is_image_like else 500, most=50),
        # So that a short run is short in all.
        "joint_epochs": min(epochs, max(settings.pretrain_epochs or [0]) or epochs),
        "joint_rate": 0.001,
        "joint_steps": 5,
        "mean_field_steps": 10,
    }


def _for_up_down(task: StackTask, settings: Settings, sizes: Sizes) -> dict[str, Any]:
    return _with_labels(settings, _adam_rate(sizes)) | {
        "hidden_units": _two_layers(sizes),
        "pretrain_epochs": sizes.epochs(3000 if _is_wide(sizes) else 700, most=50),
        "pretrain_rate": None if settings.pretrain_optimizer == "sgd" else _adam_rate(sizes),
        "weight_decay": 2e-5,
        "finetune_epochs": sizes.epochs(8000 if _is_wide(sizes) else 4000, least=4, most=150),
        "joint_steps": 2 if sizes.is_image_like else 1,
        "discriminative_weight": 30.0,
    }


def _for_classification_rbm(task: StackTask, settings: Settings, sizes: Sizes) -> dict[str, Any]:
    # A table's ordered units are small, so their weights have far to go.
    rate = 0.03 if sizes.encoder.is_ordinal.any() else 0.005
    return _with_labels(settings, rate) | {
        "hidden_units": (sizes.usual_width,),
        "pretrain_epochs": 0,
        "finetune_epochs": sizes.epochs(8000 if sizes.is_image_like else 4000, least=4, most=250),
        "generative_weight": 0.01,
    }


def _two_layers(sizes: Sizes) -> tuple[int, int]:
    return (sizes.usual_width,) * 2 if sizes.is_image_like else (128, 128)


def _is_wide(sizes: Sizes) -> bool:
    return sizes.encoder.width >= 500


def _adam_rate(sizes: Sizes) -> float:
    return 0.003 if _is_wide(sizes) else 0.01


def _by_adam(settings: Settings, rate: float) -> dict[str, Any]:
    is_sgd = settings.finetune_optimizer == "sgd"
    return {"finetune_optimizer": "adam", "finetune_rate": None if is_sgd else rate}


def _with_labels(settings: Settings, adam_rate: float) -> dict[str, Any]:
    return _by_adam(settings, adam_rate) | {
        "finetune_decay": 0.0,
        "dropout": 0.0,
        "input_dropout": 0.0,
        "patience": 0,
    }
