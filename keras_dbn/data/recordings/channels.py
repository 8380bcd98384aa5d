"""Which of the files' signals are the channels, and whether the files agree."""

import fnmatch
import re
from collections.abc import Sequence

from keras_dbn.columns.names import listed, names_like
from keras_dbn.data.recordings.signal_files import RATE_TOLERANCE, Recording
from keras_dbn.errors import InputError


def choose_channels(
    recordings: list[Recording], variable: Sequence[str], window: int
) -> tuple[list[str], list[str]]:
    """Returns the names that every file has, or else positions, and notes on the other signals."""
    picked = [_picked(each, variable, window) for each in recordings]
    first, count = recordings[0], len(picked[0])
    names = list(dict.fromkeys(name for own in picked for name in own))
    common = [name for name in names if all(name in own for own in picked)]
    is_even = all(len(own) == count for own in picked)
    has_positions = any(name.isdigit() for name in names)
    if is_even and common != names and (has_positions or count == max(1, len(variable))):
        return [str(at) for at in range(count)], [
            f"The files name their signals differently ({listed(names, 3)}), so these are matched "
            "by position."
        ]
    if common != names and (variable or has_positions or not common):
        other = next(at for at, own in enumerate(picked) if set(own) != set(picked[0]))
        raise InputError(
            f"All recordings need the same channels, but {first.path} has "
            f"{_shown(first, picked[0])} and {recordings[other].path} has "
            f"{_shown(recordings[other], picked[other])}. Pick some that all have with `variable`."
        )
    notes = []
    if partial := [name for name in names if name not in common]:
        notes = [f"Left out, because some files lack them: {listed(partial)}."]
    # A setting or a label that is written beside every sample would give the class away.
    fixed = [name for name in common if all(each.signals[name].is_constant for each in recordings)]
    if fixed and fixed != common and not (variable or has_positions):
        notes.append(f"Left out, because they are constant in each file: {listed(fixed)}.")
        common = [name for name in common if name not in fixed]
    clocks = [name for name, each in first.signals.items() if each.is_clock and name not in names]
    notes += [f"Left out, because they count time or samples: {listed(clocks)}."] * bool(clocks)
    return common, notes


def find_channels(
    recording: Recording, channels: list[str], variable: Sequence[str], window: int, *, is_new: bool
) -> list[str]:
    """Returns the file's names for the channels, or for a `variable` that `is_new`."""
    is_unnamed = _is_unnamed(channels)
    names = [name for name, each in recording.signals.items() if not (is_unnamed and each.is_clock)]
    by_channel = dict(zip(names_like(names, channels), names, strict=True))
    if by_channel.keys() >= set(channels) and not (is_new or channels[0].isdigit()):
        found = [by_channel[channel] for channel in channels]
    else:
        is_positional = is_new or is_unnamed or _is_unnamed(names)
        found = _picked(recording, variable if is_new or is_unnamed else (), window)
        if len(found) != len(channels) or not is_positional:
            wanted = _counted(channels) + (f" ({listed(channels)})" if not is_unnamed else "")
            raise InputError(
                f"The model takes {wanted}, but {recording.path} has {_shown(recording, found)}. "
                "Give recordings like those of training, or pick their signals with `variable`."
            )
    lengths = {name: recording.signals[name].length for name in found}
    if len(set(lengths.values())) > 1:
        sizes = (f"{recording.prefix}{name} has {length:,}" for name, length in lengths.items())
        raise InputError(
            f"It is not clear which signal of {recording.path} to read, as they differ in their "
            f"number of samples: {', '.join(sizes)}. Give `variable` a name or a pattern."
        )
    return found


def common_rate(recordings: list[Recording], trained: float | None) -> float | None:
    """Returns the one rate of the model and the files. A file that states none may have any."""
    rate, owner = trained, "the model was trained on"
    for each in (each for each in recordings if each.rate):
        if rate is None:
            rate, owner = each.rate, f"{each.path} has"
        elif abs((each.rate or rate) / rate - 1) > RATE_TOLERANCE:
            raise InputError(
                f"All recordings need the same sample rate, but {owner} {rate:,.6g} and "
                f"{each.path} has {each.rate:,.6g}. Resample them to one rate."
            )
    return rate


def _picked(recording: Recording, variable: Sequence[str], window: int) -> list[str]:
    """Returns what the patterns match, in their order, or else all the signals but clocks."""
    signals = recording.signals
    if not variable:
        lengths = {name: each.length for name, each in signals.items() if not each.is_clock}
        lengths = lengths or {name: each.length for name, each in signals.items()}
        least = min(window, max(lengths.values()))
        return [name for name, length in lengths.items() if length >= least]
    picked = []
    for pattern in variable:
        found = [name for name in signals if _matches(pattern, name, recording.prefix + name)]
        if not found:
            raise InputError(
                f"`variable` is {pattern!r}, which matches no signal in {recording.path}: it has "
                f"{listed([recording.prefix + name for name in signals], 30)}."
            )
        picked += found
    return list(dict.fromkeys(picked))


def _matches(pattern: str, *names: str) -> bool:
    """The name of a matrix or a struct stands for all its parts."""
    pattern = pattern.strip().casefold()
    wholes = [whole.casefold() for name in names for whole in (name, name.rpartition(".")[0])]
    # Brackets are a unit's, as in "speed [m/s]", more often than a pattern's.
    return any(fnmatch.fnmatchcase(whole, pattern.replace("[", "[[]")) for whole in wholes if whole)


def _is_unnamed(names: list[str]) -> bool:
    return all(re.fullmatch(r"(column_)?\d+", name) for name in names)


def _counted(names: list[str]) -> str:
    return f"{len(names)} channel{'s' * (len(names) != 1)}"


def _shown(recording: Recording, names: list[str]) -> str:
    if _is_unnamed(names):
        return _counted(names)
    return listed([recording.prefix + name for name in names])
