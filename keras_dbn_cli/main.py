"""`keras-dbn`: parses a command's flags, and only then imports the library."""

import contextlib
import gc
import importlib
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import absl.flags

from keras_dbn_cli import flag_values, flags, stopping
from keras_dbn_cli.wording import with_flags


class Command(NamedTuple):
    """`arguments` turns the flags into those of `run`, in the module of the command's name."""

    summary: str
    flags: Callable[[], absl.flags.FlagValues]
    arguments: Callable[[absl.flags.FlagValues], dict[str, Any]] = flag_values.as_given


COMMANDS = {
    "train": Command(
        "Trains, evaluates and exports a model.", flags.train_flags, flag_values.for_training
    ),
    "predict": Command(
        "Appends an export's answers to a file's rows.",
        flags.predict_flags,
        flag_values.for_predicting,
    ),
    "forecast": Command(
        "Writes the steps that follow a series.", flags.forecast_flags, flag_values.for_forecasting
    ),
    "impute": Command("Fills the gaps in a file.", flags.impute_flags, flag_values.for_imputing),
    "recommend": Command("Prints a user's recommendations.", flags.recommend_flags),
    "sample": Command(
        "Draws new rows from an unsupervised model.", flags.sample_flags, flag_values.for_sampling
    ),
}
_HELP = {"-h", "-help", "--help", "--helpshort", "--helpfull"}
_OUT_OF_MEMORY = (
    "Out of memory. Use fewer rows, a lower --hidden_units or --batch_size, or --stream_above_mb."
)


def main(words: Sequence[str] | None = None) -> int:
    """Runs a command. It returns 0, 1 for a failure, 2 for a bad flag, or 128 plus a signal."""
    name, *rest = (sys.argv[1:] if words is None else words) or [""]
    if name not in COMMANDS:
        listing = "".join(f"\n  {name:<10} {each.summary}" for name, each in COMMANDS.items())
        usage = f"Usage: keras-dbn COMMAND [--help] [flags]\n{listing}"
        print(usage, file=sys.stdout if name in _HELP else sys.stderr)
        return 0 if name in _HELP else 2
    command = COMMANDS[name]
    values = command.flags()
    if _HELP & set(rest):
        sys.stdout.write(f"keras-dbn {name}: {command.summary}\n\n{flags.help_for(values)}\n")
        return 0
    try:
        values.set_gnu_getopt()
        if extra := values(["keras-dbn", *rest])[1:]:
            raise ValueError(f"Unexpected argument {extra[0]!r}. Flags look like --name=value.")
        given = command.arguments(values)
    except (absl.flags.Error, ValueError) as error:
        print(f"Error: {with_flags(values, str(error))}\n--help lists the flags.", file=sys.stderr)
        return 2

    try:
        with stopping.on_sigterm():
            return _run(name, values, given)
    except KeyboardInterrupt as stop:
        _complain("Stopped.", stop)
        return stopping.exit_status(stop)


def _run(name: str, values: absl.flags.FlagValues, given: dict[str, Any]) -> int:
    with _quiet_start(), _without_collecting():
        import tensorflow as tf

        from keras_dbn.errors import InputError, TrainingFailed

        module = importlib.import_module(f"keras_dbn_cli.{name}")
        tf.config.list_physical_devices()
    try:
        module.run(**given)
    except (InputError, TrainingFailed, OSError) as error:
        _complain(f"Error: {with_flags(values, str(error))}", error)
    except (MemoryError, tf.errors.OpError) as error:
        errors = tf.errors
        if stopping.is_out_of_memory(error):
            message = _OUT_OF_MEMORY
        elif isinstance(error, errors.ResourceExhaustedError | errors.PermissionDeniedError):
            # A full disk. The cause lies between a stack trace and the graph's node.
            message = error.message.partition("[[")[0].strip().rpartition("\n")[2]
        elif isinstance(
            error, errors.UnavailableError | errors.AbortedError | errors.CancelledError
        ):
            message = "Another worker stopped answering. Start all the workers again."
        else:
            raise
        _complain(f"Error: {message}", error)
    else:
        return 0
    return 1


def _complain(message: str, error: BaseException) -> None:
    print("", message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Keeps the garbage collector off all that TensorFlow makes as it loads, now and later."""
    if "tensorflow" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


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
