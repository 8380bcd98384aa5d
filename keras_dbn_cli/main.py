"""`keras-dbn`: parses a command's flags, and only then imports the library."""

import contextlib
import importlib
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import absl.flags

from keras_dbn_cli import flags

COMMANDS = {
    "train": (flags.train_flags, "Trains, evaluates and exports a model."),
    "predict": (flags.predict_flags, "Appends an export's answers to the rows of a file."),
    "recommend": (flags.recommend_flags, "Prints a user's recommendations."),
    "sample": (flags.sample_flags, "Draws new rows from an unsupervised model."),
}
_HELP = {"-h", "-help", "--help", "--helpshort", "--helpfull"}
STARTED = time.perf_counter()


class Stopped(KeyboardInterrupt):
    """Raised by SIGTERM, so that it unwinds as Ctrl-C does."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns the exit status."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if command not in COMMANDS:
        listing = "".join(f"\n  {name:<10} {text}" for name, (_, text) in COMMANDS.items())
        usage = f"Usage: keras-dbn COMMAND [--help] [flags]\n{listing}"
        print(usage, file=sys.stdout if command in _HELP else sys.stderr)
        return 0 if command in _HELP else 2
    define, summary = COMMANDS[command]
    values = define()
    if _HELP & set(rest):
        print(f"keras-dbn {command}: {summary}\n\n{flags.help_for(values)}")
        return 0
    try:
        values.set_gnu_getopt()
        if extra := values(["keras-dbn", *rest])[1:]:
            raise ValueError(f"Unexpected argument {extra[0]!r}. Flags look like --name=value.")
        if command == "train":
            flags.settings_from(values)
            flags.numbers("image_size", values.image_size, int)
    except (absl.flags.Error, ValueError) as error:
        print(f"Error: {str(error).rstrip('.')}. See --help.", file=sys.stderr)
        return 2

    previous = signal.signal(signal.SIGTERM, _stop)
    try:
        return _run(command, values)
    except KeyboardInterrupt as stop:
        print("\nStopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, Stopped) else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _run(command: str, values: absl.flags.FlagValues) -> int:
    with _quiet_start():
        import tensorflow as tf

        from keras_dbn.errors import InputError, TrainingFailed

        module = importlib.import_module(f"keras_dbn_cli.{command}")
        tf.config.list_physical_devices()
    # The system's troubles, such as a full disk or a lost worker, as TensorFlow reports them.
    troubles = (
        *(tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError),
        *(tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError),
    )
    try:
        module.run(values)
    except (InputError, TrainingFailed, OSError, *troubles) as error:
        text = error.message.strip().rpartition("\n")[2] if isinstance(error, troubles) else error
        print(f"\nError: {text}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 1
    return 0


def _stop(*_: Any) -> None:
    raise Stopped


@contextlib.contextmanager
def _quiet_start() -> Iterator[None]:
    """Hides what TensorFlow prints as it loads, some of which ignores its log level."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    shown = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(shown, 2)
        os.close(shown)
    for name in ("absl", "tensorflow"):
        logging.getLogger(name).setLevel(logging.ERROR)
