"""Refusing a network, or a number of classes, that could not be trained."""

import itertools
from typing import Any

import pandas as pd

from keras_dbn.encoding import Classes, Encoder
from keras_dbn.errors import InputError
from keras_dbn.sizes import UNIT_COPIES, WEIGHT_COPIES, require_room
from keras_dbn_settings import Settings

MOST_CLASSES = 10_000

_SCORED_ROWS = 2000  # About as many as go through the network at once when it is scored.
_SCORING_COPIES = 2  # A unit's input and its mean.


def check_classes(y: Any, settings: Settings) -> None:
    if y is None or settings.task != "classify":
        return
    count = y.shape[1] if y.ndim == 2 and y.shape[1] > 1 else pd.Series(y.ravel()).nunique()
    if count > MOST_CLASSES:
        raise InputError(
            f"The target has {count:,} classes in {len(y):,} rows, and the limit is "
            f"{MOST_CLASSES:,} classes. If it is an id, choose another target. If it is a "
            "quantity, use `task='regress'` or DBNRegressor. Otherwise merge the rare classes."
        )


def check_network(settings: Settings, encoder: Encoder, targets: Any, rows: int) -> None:
    """Takes settings that are complete, and the number of training rows."""
    classes = len(targets.values) if isinstance(targets, Classes) else 0
    widths = [encoder.width, *settings.hidden_units, classes]
    weights = sum(below * above for below, above in itertools.pairwise(widths))
    if settings.task == "autoencode":
        weights *= 2
    chains = 0
    if settings.sampler != "cd" and any(settings.pretrain_epochs):
        chains = settings.num_chains * (
            settings.num_temperatures if settings.sampler == "pt" else 1
        )
    batch = min(settings.batch_size, rows)
    values = {
        "`hidden_units`": WEIGHT_COPIES * weights
        + _SCORING_COPIES * min(rows, _SCORED_ROWS) * max(widths[1:]),
        "`batch_size` or `hidden_units`": UNIT_COPIES * batch * max(widths),
        "`num_chains` or `num_temperatures`": UNIT_COPIES * chains * max(widths[:-1]),
    }
    name = "The network " + "-".join(str(width) for width in widths if width)
    require_room(name, settings.hidden_units, values)
