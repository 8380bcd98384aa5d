"""Learning a short code from which a row can be rebuilt."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import figures
from keras_dbn.errors import InputError
from keras_dbn.models import DBN
from keras_dbn.tasks.task import Fitted, Sizes, layers_up_to, reconstructions
from keras_dbn.tasks.without_targets import Rebuilding
from keras_dbn_settings import (
    ONLY_FOR_CLASSIFIERS,
    Anomalies,
    Finetuning,
    Recommending,
    Settings,
    names_in,
)


class Autoencode(Rebuilding):
    name = "autoencode"
    title = "Autoencoder"
    unused_settings = names_in(Anomalies, Recommending) | ONLY_FOR_CLASSIFIERS | {"members"}
    loss_is_per = "input"

    def hidden_units(self, sizes: Sizes) -> tuple[int, ...]:
        inputs, width = sizes.encoder.width, sizes.usual_width
        return (width, width // 2, int(np.clip(inputs // 4, min(2, inputs), 30)))

    def defaults(self, settings: Settings, sizes: Sizes) -> dict[str, Any]:
        below = len(settings.convolutions) + len(settings.hidden_units) - 1
        # A linear code needs bounded units under it.
        is_linear = below or not sizes.encoder.unit_type().unbounded
        return {
            "hidden_types": ["bernoulli"] * below + ["gaussian" if is_linear else "bernoulli"],
            "finetune_optimizer": "adam",
            "finetune_epochs": sizes.epochs(12_000, least=4, most=200),
            "finetune_rate": 0.005 if settings.finetune_optimizer != "sgd" else None,
            "finetune_decay": 0.02 if settings.finetune_optimizer != "sgd" else None,
            "sparsity_target": 0.1 if sizes.is_image_like else 0.0,
            "loss": "squared_error",
        }

    def all_widths(self, widths: list[int], targets: Any) -> list[int]:
        return widths + widths[-2::-1]

    def network(self, dbn: DBN, targets: Any, settings: Finetuning, **options: Any) -> keras.Model:
        if settings.loss == "cross_entropy" and dbn.rbms[0].visible.unbounded:
            raise InputError("`loss='cross_entropy'` needs inputs in [0, 1]. Use squared_error.")
        loss = "binary_crossentropy" if settings.loss == "cross_entropy" else "mean_squared_error"
        return dbn.to_autoencoder(loss=loss, **options)

    def hidden_layers(self, fitted: Fitted, depth: int) -> list[keras.Layer]:
        return layers_up_to(fitted.model.get_layer("encoder"), depth)

    def image_charts(self, fitted: Fitted, visible: tf.Tensor) -> Iterator[figures.Chart]:
        return reconstructions(fitted, visible, fitted.model, "the autoencoder")
