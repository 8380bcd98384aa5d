"""The flags of each command."""

import dataclasses
import textwrap
from pathlib import Path
from typing import Any

from absl import flags

from keras_dbn_settings import Settings

_PATHS = ("dataset", "test_dataset", "pretrained")


def train_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    strings = {
        "test_dataset": "Held-out data. Without it: the source's own test split, or a seeded split.",
        "run_dir": "The run folder; runs/NAME/TIME by default. Naming an unfinished run resumes it.",
        "export_dir": "Each export is the next number in this folder; saved_models/NAME by default.",
        "pretrained": "A run folder whose stack is fine-tuned again, with its own scaling.",
        "user_column": "A ratings table's column of users.",
        "item_column": "A ratings table's column of items.",
        "rating_column": "A ratings table's column of ratings, if it has any.",
    }
    flags.DEFINE_string(
        "dataset",
        "digits",
        "digits, a TFDS name, a folder of IDX files or images, .npz, .npy, a table, or ratings.",
        values,
    )
    flags.DEFINE_list(
        "target", None, "Label columns, by name or position (-1 is the last).", values
    )
    for name, text in strings.items():
        flags.DEFINE_string(name, None, text, values)
    strategies = ["default", "mirrored", "multi_worker"]
    text = "One device, all local devices, or the workers in TF_CONFIG."
    flags.DEFINE_enum("strategy", "default", strategies, text, values)
    for field in dataclasses.fields(Settings):
        rule, default = field.metadata["rule"], field.default or None
        if rule.is_list:
            choices = f"<{'|'.join(rule.choices)}>: " if rule.choices else ""
            flags.DEFINE_list(field.name, None, choices + rule.help, values)
        elif rule.choices:
            flags.DEFINE_enum(field.name, default, rule.choices, rule.help, values)
        else:
            _DEFINE[rule.kind](field.name, field.default, rule.help, flag_values=values)
    _define_reading(values)
    flags.DEFINE_list(
        "image_size", None, "HEIGHT,WIDTH to which a folder's images are resized.", values
    )
    modes = ["grayscale", "rgb", "rgba"]
    flags.DEFINE_enum("color_mode", None, modes, "The channels of a folder's images.", values)
    return values


def predict_flags() -> flags.FlagValues:
    values = _model_flags()
    text = "A table, .npy, .npz or a folder of images."
    flags.DEFINE_string("input", None, text, values, required=True)
    flags.DEFINE_string(
        "output", None, "A .csv, .tsv, .xlsx or .parquet file.", values, required=True
    )
    _define_reading(values)
    return values


def recommend_flags() -> flags.FlagValues:
    values = _model_flags()
    flags.DEFINE_string("user", None, "The user's id.", values, required=True)
    flags.DEFINE_integer("top", None, "The length of the list.", 1, flag_values=values)
    flags.DEFINE_string("items", None, "A file of item ids and titles.", values)
    return values


def sample_flags() -> flags.FlagValues:
    values = _model_flags()
    text = "A .png grid, .npy, or a table. By default samples.png for images, else samples.csv."
    flags.DEFINE_string("output", None, text, values)
    flags.DEFINE_integer("count", 100, "The number of samples.", 1, 10**7, flag_values=values)
    flags.DEFINE_integer(
        "steps", 1000, "Gibbs sweeps for each sample.", 1, 10**9, flag_values=values
    )
    flags.DEFINE_integer("seed", 0, "Fixes the samples.", 0, 2**32, flag_values=values)
    text = "Write the last step's means, not draws. By default only for a .png of grey levels."
    flags.DEFINE_bool("means", None, text, values)
    return values


def settings_from(values: flags.FlagValues) -> Settings:
    """Returns the training settings, or raises a ValueError that names the flag."""
    given = {}
    for field in dataclasses.fields(Settings):
        rule, value = field.metadata["rule"], values[field.name].value
        given[field.name] = numbers(field.name, value, rule.kind) if rule.is_list else value
    return Settings(**given)


def numbers(name: str, items: list[str] | None, kind: type) -> tuple | None:
    """Converts the items of a comma-separated flag."""
    try:
        return None if items is None else tuple(map(kind, items))
    except ValueError:
        raise ValueError(f"--{name} must list numbers, not {','.join(items or [])!r}.") from None


def defining_flags(values: flags.FlagValues) -> dict[str, str]:
    """Returns the flags that repeat a run from any folder, as they would be typed."""
    typed = {}
    for name in values:
        flag = values[name]
        if name != "run_dir" and (flag.value != flag.default or name in ("dataset", "seed")):
            typed[name] = (
                str(flag.value).lower() if flag.boolean else flag.serialize().partition("=")[2]
            )
            is_path = name in _PATHS and flag.value != "digits" and Path(flag.value).exists()
            if is_path or name == "export_dir":
                typed[name] = str(Path(flag.value).resolve())
    return typed


def help_for(values: flags.FlagValues) -> str:
    lines = []
    for name in values:
        flag = values[name]
        default = "" if flag.default is None else f" Default: {flag.default_as_str}."
        lines.append(f"  --{'[no]' * bool(flag.boolean)}{name}")
        lines += textwrap.wrap(
            flag.help + default, 96, initial_indent=" " * 6, subsequent_indent=" " * 6
        )
    return "\n".join([*lines, "  --flagfile", "      A file of flags, which later flags override."])


def _model_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    text = "An export folder, with or without its version."
    flags.DEFINE_string("model", None, text, values, required=True)
    return values


_DEFINE: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    float: flags.DEFINE_float,
    int: flags.DEFINE_integer,
    str: flags.DEFINE_string,
}
READING = {
    "delimiter": (str, "A text table's delimiter: one character, or tab."),
    "decimal": (str, "The decimal mark: a point or a comma."),
    "header": (bool, "Whether the table's first row holds the column names."),
    "skip_rows": (int, "The number of lines above the table."),
    "encoding": (str, "A text file's encoding, such as utf-8 or cp1252."),
    "sheet": (str, "A workbook's sheet, by name or position."),
    "day_first": (bool, "Whether 01/02/2024 is in February."),
    "stream_above_mb": (float, "Arrays above this size stay on disk: 1024."),
}


def _define_reading(values: flags.FlagValues) -> None:
    for name, (kind, text) in READING.items():
        _DEFINE[kind](name, None, text, flag_values=values)


def reading_options(values: flags.FlagValues) -> dict[str, Any]:
    """Returns the arguments of `ReadOptions` that were given."""
    return {name: values[name].value for name in READING if values[name].value is not None}
