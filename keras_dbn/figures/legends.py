"""A user's labels, made fit to draw."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib import font_manager

from keras_dbn.figures.style import FONT

_LONGEST = 24


@dataclasses.dataclass(frozen=True)
class Labels:
    """The texts to draw, the font families that they need, and a caption's key to changed ones."""

    texts: list[str]
    fonts: list[str]
    key: str


def class_labels(answers: np.ndarray) -> np.ndarray:
    """Returns one label a row, from labels, a column of them or one-hot rows."""
    rows = np.asarray(answers).reshape(len(answers), -1)
    return rows[:, 0] if rows.shape[1] == 1 else rows.argmax(axis=1)


def drawable(values: Iterable[object], numbers: Iterable[int] | None = None) -> Labels:
    """Returns short, distinct, one-line texts for the values.

    A long one loses its middle. One that is blank, would look like another, or has a character
    that no installed font has, becomes its number, such as "#3". Numbers count from 1 by default.
    """
    full = [" ".join(str(value).split()) for value in values]
    short = [_shortened(text) for text in full]
    fonts, missing = _fonts_for(set("".join(short)))
    uses = Counter(short)
    texts = [
        text if text and uses[text] == 1 and missing.isdisjoint(text) else f"#{number}"
        for text, number in zip(short, numbers or range(1, len(short) + 1), strict=True)
    ]
    changed = [f"{new} is “{old}”" for new, old in zip(texts, full, strict=True) if new != old]
    return Labels(texts, fonts, f" Key: {'; '.join(changed)}." if changed else "")


def _shortened(text: str) -> str:
    kept = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:kept]}…{text[1 - kept :]}"


def _fonts_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """Returns the installed families that have these characters, and those that none has."""
    fonts = [FONT]
    missing = _lacking(font_manager.findfont(FONT), characters)
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name):
        regular = entry.weight == 400 and entry.style == "normal"
        # A last-resort font claims every character, and draws each as a box.
        usable = regular and "lastresort" not in entry.name.lower().replace(" ", "")
        if missing and usable and Path(entry.fname).exists():
            still_missing = _lacking(entry.fname, missing)
            if still_missing != missing:
                fonts.append(entry.name)
            missing = still_missing
    return fonts, missing


def _lacking(font_file: str, characters: set[str]) -> set[str]:
    glyphs = font_manager.get_font(font_file).get_charmap()
    return {character for character in characters if ord(character) not in glyphs}
