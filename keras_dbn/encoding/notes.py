"""Naming many things in one short sentence."""

from collections.abc import Sequence

SHOWN = 6


def listed(names: Sequence[object]) -> str:
    """Returns the first few names, and how many more there are."""
    shown = ", ".join(repr(name) for name in names[:SHOWN])
    return shown if len(names) <= SHOWN else f"{shown} and {len(names) - SHOWN:,} more"


def column_notes(*decisions: tuple[str, Sequence[object]]) -> list[str]:
    """Fills each sentence's `{}` with its columns, leaving out the sentences that have none."""
    return [sentence.format(listed(names)) for sentence, names in decisions if names]
