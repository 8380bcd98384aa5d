"""`keras-dbn train`."""

import shlex
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from absl.flags import FlagValues

from keras_dbn.errors import InputError
from keras_dbn.runs import folder
from keras_dbn.runs.job import Job
from keras_dbn.training.workers import is_chief
from keras_dbn_cli import devices, stopping, tasks
from keras_dbn_cli.arguments import defining_flags
from keras_dbn_cli.progress import Progress
from keras_dbn_cli.summary import summary
from keras_dbn_settings import Settings

_INTERRUPTIONS = (KeyboardInterrupt, OSError, tf.errors.OpError)
_OTHER_CHOICES = (
    "If the run was begun with a column that is now left out as row numbers, --numeric_columns "
    "keeps it. Otherwise finish the run with the version of keras-dbn that began it."
)


def run(values: FlagValues, settings: Settings, reading: dict[str, Any], started: float) -> None:
    strategy = devices.make_strategy(values.strategy)

    def say(*lines: str) -> None:
        if is_chief(strategy):
            print(*lines, sep="\n", flush=True)

    task = tasks.read_task(values, settings, reading)
    identity = folder.Identity(defining_flags(values), task.fingerprint())
    run_dir = Path(values.run_dir) if values.run_dir else None
    export_dir = Path(values.export_dir or Path("saved_models", task.name))
    if run_dir and folder.is_finished(run_dir, identity):
        say(f"The run in {run_dir} has finished already. Nothing was changed.")
        return
    if is_chief(strategy):
        folder.require_writable(run_dir or Path("runs", task.name), "--run_dir")
        folder.require_writable(export_dir, "--export_dir")
    run_dir = run_dir or folder.new_folder(task.name)

    notes = [*task.notes, *tasks.notes_on_unused(values, task.settings.task)]
    say(f"{task.name}: --task={task.settings.task}, on {devices.describe(strategy)}.")
    say(*(f"  {note}" for note in notes))
    is_resumed = folder.is_begun(run_dir)
    say(f"{'Resuming' if is_resumed else 'Starting'} the run in {run_dir}.")
    job = Job(run_dir, export_dir, identity, strategy, lambda stage: [Progress(stage)], started)
    try:
        # Once more, because joining a cluster gives the signal to TensorFlow.
        with stopping.on_sigterm():
            result = job.run(task)
    except BaseException as stop:
        if isinstance(stop, _INTERRUPTIONS) or isinstance(stop.__cause__, _INTERRUPTIONS):
            stop.add_note(f"To resume:\n  {_command(identity.flags | {'run_dir': str(run_dir)})}")
        elif is_resumed and isinstance(stop, InputError) and str(job.checkpoints) in str(stop):
            stop.add_note(_OTHER_CHOICES)
        raise
    if result is not None:
        say(*summary(*result, run_dir, shown=notes))


def _command(flags: dict[str, str]) -> str:
    script = sys.argv[0]
    program = [sys.executable, script] if Path(script).name == "train.py" else [script, "train"]
    return shlex.join([*program, *(f"--{name}={value}" for name, value in flags.items())])
