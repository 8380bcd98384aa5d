"""The defaults that an unfinished format 1 run began with. It did not store them."""

from keras_dbn.tasks import Sizes, StackTask, Supervised, Unsupervised
from keras_dbn_settings import Settings


def with_format_1_defaults(task: StackTask, settings: Settings, sizes: Sizes) -> Settings:
    """Fills in those that have since changed, so that the run goes on from its checkpoints."""
    if isinstance(task, Supervised):
        return settings.with_defaults(pretrain_objective="likelihood")
    if isinstance(task, Unsupervised) and not sizes.is_image_like:
        units = min(max(4 * sizes.encoder.width, 16), 128)
        return settings.with_defaults(hidden_units=units, weight_decay=max(1e-5, 0.5 / sizes.rows))
    return settings
