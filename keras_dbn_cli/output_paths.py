"""Refusing a place for the output where writing would lose something."""

import os
from collections.abc import Mapping
from pathlib import Path

from keras_dbn.errors import InputError
from keras_dbn.files import is_read_only, require_local
from keras_dbn.runs import folder

Inputs = Mapping[str, str | None]  # Paths by flag.


def output_path(flag: str, given: str | Path) -> Path:
    """Returns a path that can be examined: `new/../a` leads nowhere until `new` has been made."""
    require_local(flag, given)
    path = Path(given)
    return Path(os.path.realpath(path)) if os.pardir in path.parts and not path.exists() else path


def checked_output(given: str | Path, inputs: Inputs) -> Path:
    """Returns the file that `--output` names, if it may be written. It makes nothing."""
    output = output_path("--output", given)
    require_outside("--output", output, inputs)
    if output.is_dir():
        raise InputError(f"--output must name a file, but {output} is a folder.")
    if is_read_only(output):
        raise InputError(f"{output} is read-only. Choose another --output.")
    folder.require_writable(output.parent, "--output")
    return output


def require_outside(flag: str, output: Path, inputs: Inputs) -> None:
    """Refuses an output that is one of the inputs, or lies in a folder that is."""
    for name, source in inputs.items():
        if source is None or not _is_within(output, Path(source)):
            continue
        if os.path.isdir(source):
            raise InputError(
                f"{output} is inside {name}, which is only read. Choose another {flag}."
            )
        raise InputError(f"{flag} would replace {name}. Choose another {flag}.")


def require_spared_by_run(run_dir: Path, inputs: Inputs) -> None:
    """Refuses an input that is, or lies in, something that a run writes."""
    for name, source in inputs.items():
        for written in folder.WRITTEN:
            if source and os.path.exists(source) and _is_within(Path(source), run_dir / written):
                raise InputError(
                    f"The run's {run_dir / written} would replace {name}. Choose another --run_dir."
                )


def _is_within(path: Path, other: Path) -> bool:
    """Whether `path` is `other` or lies under it, by any spelling or link of either."""
    # A link counts both where it is and where it leads.
    ends = Path(os.path.realpath(path)), Path(os.path.realpath(path.parent), path.name)
    places = [place for end in ends if end.name != os.pardir for place in (end, *end.parents)]
    return os.path.exists(other) and any(os.path.exists(p) and other.samefile(p) for p in places)
