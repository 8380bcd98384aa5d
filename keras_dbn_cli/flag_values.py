"""From parsed flags to the arguments of a command's `run`. A bad value raises a ValueError."""

import os
import re
import time
from pathlib import Path
from typing import Any

from absl.flags import FlagValues

from keras_dbn_cli import flags
from keras_dbn_settings import Rule, Settings

# A flagfile's lines lose the blanks at their ends, so these delimiters are written as words.
_BLANKS = {" ": "space", "\t": "tab"}


def as_given(values: FlagValues) -> dict[str, Any]:
    return values.flag_values_dict()


def for_predicting(values: FlagValues) -> dict[str, Any]:
    return _for_a_file(values, flags.READING | flags.LATER_RECORDINGS)


def for_forecasting(values: FlagValues) -> dict[str, Any]:
    return _for_a_file(values, flags.READING)


def _for_a_file(values: FlagValues, reading: dict[str, Rule]) -> dict[str, Any]:
    paths = {"model": values.model, "source": values.input, "output": Path(values.output)}
    return paths | {"reading": _checked(values, reading)}


def for_imputing(values: FlagValues) -> dict[str, Any]:
    training = _checked(values, flags.GAP_TRAINING)
    if training and values.model:
        raise ValueError(f"--{next(iter(training))} is for training. Drop it, or --model.")
    settings = Settings(**training, seed=values.seed, validation_rows=0, split="random")
    return _for_a_file(values, flags.READING) | {"draws": values.draws, "settings": settings}


def for_sampling(values: FlagValues) -> dict[str, Any]:
    given: dict[str, str] = {}
    # Only a comma that is followed by another COLUMN= separates, so that a value may hold one.
    for pair in (part for each in values.given or () for part in re.split(",(?=[^,]+=)", each)):
        name, sign, value = pair.partition("=")
        if not (name and sign):
            raise ValueError(f"--given must look like --given=COLUMN=VALUE, not {pair!r}.")
        if given.setdefault(name, value) != value:
            raise ValueError(f"--given has two values for {name!r}. Draw once for each.")
    if given and values.means:
        raise ValueError("--means cannot be combined with --given.")
    return as_given(values) | {"given": given}


def for_training(values: FlagValues) -> dict[str, Any]:
    if values.strategy == "multi_worker" and not (values.run_dir and "TF_CONFIG" in os.environ):
        raise ValueError(
            "--strategy=multi_worker needs the TF_CONFIG variable, and a --run_dir that every "
            "worker can read."
        )
    for name, typed in defining_flags(values).items():
        if "\n" in typed or "\r" in typed:
            raise ValueError(
                f"--{name} holds a line break, which a run's flags.txt cannot. In a column's name, "
                "type a space in its place."
            )
    reading = _checked(values, flags.READING | flags.IMAGES)
    if size := reading.get("image_size"):
        if len(size) > 2:
            raise ValueError("--image_size must be a height and a width, such as 32,32.")
        reading["image_size"] = (size[0], size[-1])
    return {
        "values": values,
        "settings": Settings(**_checked(values, flags.SETTINGS)),
        "reading": reading,
        "started": time.perf_counter(),
    }


def defining_flags(values: FlagValues) -> dict[str, str]:
    """Returns the flags that repeat a run from any folder, as they would be typed."""
    return {
        name: _typed(values[name])
        for name in values
        if name in ("dataset", "seed")
        or (name != "run_dir" and values[name].value != values[name].default)
    }


def _typed(flag: Any) -> str:
    if flag.boolean:
        return str(flag.value).lower()
    if flag.name == "delimiter":
        return _BLANKS.get(flag.value, flag.value)
    if isinstance(flag.parser, flags.PathParser):
        is_name = flag.value == "digits" or not os.path.exists(flag.value)
        if not (is_name and flag.name.endswith("dataset")):
            return os.path.abspath(flag.value)
    return flag.serialize().partition("=")[2]


def _checked(values: FlagValues, rules: dict[str, Rule]) -> dict[str, Any]:
    given = {}
    for name, rule in rules.items():
        if (value := values[name].value) is None:
            continue
        try:
            value = list(map(rule.kind, value)) if rule.is_list else value
        except ValueError:
            kind = "whole numbers" if rule.kind is int else "numbers"
            raise ValueError(f"--{name} must list {kind}, not {','.join(value)!r}.") from None
        given[name] = rule.checked(name, value)
    return given
