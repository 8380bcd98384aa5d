"""Refusing a recommender that could not be trained."""

from keras_dbn.recommender.plans import FEWEST_UNITS, Options
from keras_dbn.recommender.scale import Scale
from keras_dbn.sizes import UNIT_COPIES, WEIGHT_COPIES, require_room


def check_recommender(options: Options, users: int, items: int, scale: Scale) -> None:
    """Counts the fewest units and the smallest batch that the options leave possible."""
    units = options.hidden_units or FEWEST_UNITS
    levels = 1 if scale.is_binary else max(1, len(scale))
    # Ratings also get an RBM whose rows are the items. One RBM trains at a time.
    widths = [items] if levels == 1 else [items, items * levels, users * levels]
    batch = min(options.batch_size or 1, users)
    values = {
        "`hidden_units`": units * (sum(widths) + (WEIGHT_COPIES - 1) * max(widths)),
        "`batch_size` or `hidden_units`": UNIT_COPIES * batch * max(items * levels, units),
    }
    name = f"A recommender of {units:,} hidden units for {users:,} users and {items:,} items"
    require_room(name, [units], values)
