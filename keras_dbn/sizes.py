"""Refusing a model that is too large, before any of it is made."""

import contextlib
import math
import os
from collections.abc import Sequence
from pathlib import Path

from keras_dbn.errors import InputError

MOST_UNITS = 1_000_000  # In one hidden layer.

# These are the least that training holds at once, so that nothing which would fit is refused.
WEIGHT_COPIES = 4  # The weight, its gradient, the optimizer's slot and the checkpoint's copy.
UNIT_COPIES = 3  # A unit's input, mean and draw.

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_room(name: str, hidden_units: Sequence[int], values: dict[str, int]) -> None:
    """`values` counts the float32 values held, by the arguments that would lower each."""
    needed, memory = 4 * sum(values.values()), memory_bytes()
    needs = f"{name} needs at least {needed / 1e9:,.1f} GB of memory"
    if max(hidden_units) > MOST_UNITS:
        raise InputError(
            f"{needs}, and a layer may have {MOST_UNITS:,} units at most. Lower `hidden_units`."
        )
    if needed > memory:
        names = max(values, key=lambda names: values[names])
        raise InputError(f"{needs}, but this machine has {memory / 1e9:,.1f} GB. Lower {names}.")


def memory_bytes() -> float:
    """Returns the machine's memory, or its container's share. Infinity if it does not say."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
