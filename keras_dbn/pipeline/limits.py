"""Refusing a network that could not be trained."""

import itertools
from collections.abc import Sequence

from keras_dbn.sizes import UNIT_COPIES, WEIGHT_COPIES, require_room
from keras_dbn_settings import Settings

_SCORED_ROWS = 2000  # About as many as go through the network at once when it is scored.
_SCORING_COPIES = 2  # A unit's input and its mean.


def check_network(
    settings: Settings,
    widths: list[int],
    rows: int,
    filter_weights: int = 0,
    maps: Sequence[int] = (),
) -> None:
    """Takes complete settings, every dense layer's width from its inputs on, the training rows,
    and the convolutional layers' number of weights and each one's number of units.
    """
    members = settings.members
    weights = members * sum(below * above for below, above in itertools.pairwise(widths))
    chains = 0
    if settings.sampler != "cd" and any(settings.pretrain_epochs):
        chains = settings.num_chains * (
            settings.num_temperatures if settings.sampler == "pt" else 1
        )
    batch = min(settings.batch_size, rows)
    values = {
        "`hidden_units`" + " or `members`" * (members > 1): WEIGHT_COPIES * weights
        + _SCORING_COPIES * min(rows, _SCORED_ROWS) * members * max(widths[1:]),
        "`batch_size` or `hidden_units`": UNIT_COPIES * batch * members * max(widths),
        "`batch_size` or `filters`": UNIT_COPIES * batch * sum(maps)
        + WEIGHT_COPIES * filter_weights,
        "`num_chains` or `num_temperatures`": UNIT_COPIES
        * chains
        * max(widths[0], *settings.hidden_units, *maps),
    }
    name = "The network " + "-".join(map(str, widths))
    require_room(name, settings.hidden_units, values)
