"""The flags of each command."""

import dataclasses
import os
import textwrap
from typing import Any

from absl import flags

from keras_dbn_settings import Rule, Settings

READING = {
    "delimiter": Rule("A text table's delimiter: one character, tab or space.", str),
    "decimal": Rule("The decimal mark.", str, choices=(".", ",")),
    "header": Rule("Whether the table's first row holds the column names.", bool),
    "skip_rows": Rule("The number of lines above the table.", int),
    "encoding": Rule("A text file's encoding, such as utf-8 or cp1252.", str),
    "sheet": Rule("A workbook's sheet, by name or position.", str),
    "day_first": Rule("Whether 01/02/2024 is in February.", bool),
    "stream_above_mb": Rule("Arrays above this size stay on disk: 1024.", float),
}
IMAGES = {
    "image_size": Rule("HEIGHT,WIDTH to which images are resized.", int, least=1, is_list=True),
    "color_mode": Rule("The images' channels.", str, choices=("grayscale", "rgb", "rgba")),
}
RATING_COLUMNS = {
    "user_column": Rule("A ratings table's column of users.", str),
    "item_column": Rule("A ratings table's column of items.", str),
    "rating_column": Rule("A ratings table's column of ratings, if it has any.", str),
}
SETTINGS = {field.name: field.metadata["rule"] for field in dataclasses.fields(Settings)}
LATER_RECORDINGS = {name: SETTINGS[name] for name in ("hop", "variable")}
GAP_TRAINING = {
    name: SETTINGS[name]
    for name in ("ignore_columns", "categorical_columns", "numeric_columns", "pretrain_epochs")
}
_TRAINING_PATHS = {
    "test_dataset": "Held-out data. Without it: the source's own test split, or a seeded split.",
    "run_dir": "The run folder; runs/NAME/TIME by default. Naming an unfinished run resumes it.",
    "export_dir": "Each export is the next number in this folder; saved_models/NAME by default, "
    "or NAME_2 if that holds a model of other data.",
    "pretrained": "A run folder whose stack is fine-tuned again, with its own scaling.",
}
_DEFINERS: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    float: flags.DEFINE_float,
    int: flags.DEFINE_integer,
    str: flags.DEFINE_string,
}


def train_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    text = "digits, a TFDS name, IDX files, images, recordings, .npz, .npy, a table, or ratings."
    _define_path(values, "dataset", text, "digits")
    text = "A table's label columns, by name or position (-1 is the last)."
    flags.DEFINE_list("target", None, text, values)
    for name, text in _TRAINING_PATHS.items():
        _define_path(values, name, text)
    text = "One device, all local devices, or the workers in TF_CONFIG."
    flags.DEFINE_enum("strategy", "default", ["default", "mirrored", "multi_worker"], text, values)
    defaults = {field.name: field.default for field in dataclasses.fields(Settings)}
    _define(values, SETTINGS | RATING_COLUMNS | READING | IMAGES, defaults)
    return values


def predict_flags() -> flags.FlagValues:
    values = _model_flags()
    _define_path(values, "input", "A table, .npy, .npz, images or recordings.", required=True)
    _define_path(values, "output", "A .csv, .tsv, .xlsx or .parquet file.", required=True)
    _define(values, LATER_RECORDINGS | READING, {})
    return values


def forecast_flags() -> flags.FlagValues:
    values = _model_flags()
    _define_path(values, "input", "A table of the latest rows.", required=True)
    _define_path(values, "output", "A .csv, .tsv, .xlsx or .parquet file.", required=True)
    _define(values, READING, {})
    return values


def impute_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    text = "An unsupervised export's folder. Without it, a model is trained on the input itself."
    _define_path(values, "model", text)
    _define_path(values, "input", "A table or .npy file with gaps.", required=True)
    _define_path(values, "output", "A .csv, .tsv, .xlsx, .parquet or .npy file.", required=True)
    text = "Write this many copies, NAME_1 and so on, each with its gaps drawn at random."
    flags.DEFINE_integer("draws", None, text, 1, 1000, values)
    flags.DEFINE_integer("seed", 0, "Fixes the training and the draws.", 0, 2**32 - 1, values)
    _define(values, GAP_TRAINING | READING, {})
    return values


def recommend_flags() -> flags.FlagValues:
    values = _model_flags()
    flags.DEFINE_string("user", None, "The user's id.", values, required=True)
    flags.DEFINE_integer("top", None, "The length of the list.", 1, flag_values=values)
    _define_path(values, "items", "A file of item ids and titles.")
    return values


def sample_flags() -> flags.FlagValues:
    values = _model_flags()
    text = "A .png grid, .npy, or a table. By default samples.png for images, else samples.csv."
    _define_path(values, "output", text)
    flags.DEFINE_integer("count", 100, "The number of samples.", 1, 10**7, values)
    text = "COLUMN=VALUE, which every row then has. Repeat the flag, or list several with commas."
    flags.DEFINE_multi_string("given", None, text, values)
    text = "Gibbs sweeps for each sample: 50 for a table, and 1000 for images."
    flags.DEFINE_integer("steps", None, text, 1, 10**9, values)
    flags.DEFINE_integer("seed", 0, "Fixes the samples.", 0, 2**32, values)
    text = "Write the last step's means, not draws. By default only for a .png of grey levels."
    flags.DEFINE_bool("means", None, text, values)
    return values


def help_for(values: flags.FlagValues) -> str:
    lines = []
    for name in values:
        flag = values[name]
        default = "" if flag.default is None else f" Default: {flag.default_as_str}."
        lines.append(f"  --{'[no]' * bool(flag.boolean)}{name}")
        lines += [f"      {line}" for line in textwrap.wrap(flag.help + default, 74)]
    return "\n".join([*lines, "  --flagfile", "      A file of flags, which later flags override."])


def _model_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    _define_path(values, "model", "An export folder, with or without its version.", required=True)
    return values


def _define(values: flags.FlagValues, rules: dict[str, Rule], defaults: dict[str, Any]) -> None:
    for name, rule in rules.items():
        if rule.is_list:
            choices = f"<{'|'.join(rule.choices)}>: " if rule.choices else ""
            flags.DEFINE_list(name, None, choices + rule.help, values)
        elif rule.choices:
            flags.DEFINE_enum(name, defaults.get(name), rule.choices, rule.help, values)
        else:
            _DEFINERS[rule.kind](name, defaults.get(name), rule.help, flag_values=values)


class PathParser(flags.ArgumentParser[str]):
    """Expands `~`, which a shell leaves alone after `=` and never sees in a flagfile."""

    def parse(self, argument: str) -> str:
        if not argument:
            raise ValueError("it needs a path")
        return os.path.expanduser(argument)


def _define_path(
    values: flags.FlagValues, name: str, text: str, default: Any = None, required: Any = False
) -> None:
    serializer = flags.ArgumentSerializer[str]()
    flags.DEFINE(PathParser(), name, default, text, values, serializer, required=required)
