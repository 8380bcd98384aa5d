"""The ten tables that `gaps.py` and `drawn_rows.py` share, and their flags."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import keras_dbn as kd

NAMES = ("income", "employee", "telescope", "phoneme", "satellite")
NAMES += ("bike", "diamond", "concrete", "house", "insurance")
CLASSIFIED = NAMES[:5]  # In each table, the target is the last column.
_LEFT_OUT = {"bike": ["instant", "dteday"], "house": ["Id"]}


def parser_for(doc: str, most_rows: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("folder", type=Path, help="It holds NAME.csv.gz for each table.")
    parser.add_argument("--tables", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--most_rows", type=int, default=most_rows)
    parser.add_argument("--seed", type=int, default=0)
    return parser


def shuffled(folder: Path, name: str, seed: int) -> pd.DataFrame:
    """Returns all of a table's rows, with numbers as floats and the rest as text."""
    table = kd.data.load(folder / f"{name}.csv.gz").x.drop(columns=_LEFT_OUT.get(name, []))
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def whole_columns(table: pd.DataFrame) -> list[str]:
    numbers = table.select_dtypes("number")
    return [name for name in numbers if not np.any(numbers[name] % 1 > 0)]
