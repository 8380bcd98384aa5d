"""The defaults that an unfinished format 1 run began with. It did not store them."""

import numpy as np

from keras_dbn.tasks import Sizes, StackTask, Supervised
from keras_dbn_settings import Settings


def with_format_1_defaults(task: StackTask, settings: Settings, sizes: Sizes) -> Settings:
    """Fills in those that have since changed, so that the run goes on from its checkpoints."""
    if not isinstance(task, Supervised) or sizes.is_image_like:
        return settings
    rows, inputs, is_large = sizes.labelled_rows, sizes.encoder.width, sizes.labelled_rows >= 2000
    can_stop = sizes.validation_rows > 0 and settings.finetune_epochs is None
    updates = (30_000 if is_large else 6000) if can_stop else 1000
    epochs = sizes.epochs(updates, least=10, most=200, labelled=True)
    if task.has_classes:
        settings = settings.with_defaults(
            finetune_decay=0.05,
            dropout=0.1 if is_large else 0.3,
            input_dropout=0.1 if inputs >= max(8, rows / 50) else 0.0,
        )
    return settings.with_defaults(
        hidden_units=(256, 256) if is_large else 256,
        pretrain_objective="likelihood",
        pretrain_optimizer="sgd",
        pretrain_schedule="constant",
        pretrain_epochs=sizes.epochs(1000, most=20),
        weight_decay=1e-4,
        sparsity_target=0.5,
        finetune_epochs=epochs,
        finetune_rate=None if settings.finetune_optimizer == "sgd" else 0.002,
        finetune_decay=np.clip(600 / rows, 0.05, 1),
        patience=max(5, epochs // 4) if can_stop else 0,
    )
