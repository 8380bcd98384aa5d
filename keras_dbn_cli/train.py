"""`keras-dbn train`."""

import functools
import shlex
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from absl.flags import FlagValues

from keras_dbn.data.idx import holds_idx
from keras_dbn.errors import InputError
from keras_dbn.files import require_local
from keras_dbn.runs import folder
from keras_dbn.runs.default_export import EXPORTS
from keras_dbn.runs.job import Job, Run
from keras_dbn.runs.record import Identity, Record
from keras_dbn.training.workers import is_chief
from keras_dbn_cli import devices, output_paths, run_reading, stopping
from keras_dbn_cli.flag_values import defining_flags
from keras_dbn_cli.progress import Progress
from keras_dbn_cli.summary import summary
from keras_dbn_cli.wording import with_flags
from keras_dbn_settings import Settings

_INTERRUPTIONS = (KeyboardInterrupt, OSError, tf.errors.OpError)


def run(values: FlagValues, settings: Settings, reading: dict[str, Any], started: float) -> None:
    require_local("--pretrained", values.pretrained)
    run_dir = output_paths.output_path("--run_dir", values.run_dir) if values.run_dir else None
    export_dir = (
        output_paths.output_path("--export_dir", values.export_dir) if values.export_dir else None
    )
    strategy = devices.make_strategy(values.strategy)

    reworded = functools.partial(with_flags, values)

    def say(*lines: str) -> None:
        if is_chief(strategy):
            print(reworded("\n".join(lines)), flush=True)

    flags = defining_flags(values)
    record = folder.begun_run(run_dir, flags) if run_dir else None
    if record is None:
        _require_inputs_spared(values, run_dir, export_dir)
    current = _read_run(values, settings, reading, run_dir, record)
    identity = Identity(flags, current.fingerprint())
    if run_dir and folder.is_finished(run_dir, identity):
        say(f"The run in {run_dir} has finished already. Nothing was changed.")
        return
    if is_chief(strategy):
        folder.require_writable(run_dir or Path("runs", current.name), "--run_dir")
        for place in [export_dir] if export_dir else [EXPORTS, EXPORTS / current.name]:
            folder.require_writable(place, "--export_dir")
    run_dir = run_dir or folder.new_folder(current.name)

    notes = [*current.notes, *run_reading.notes_on_unused(values, current.task)]
    say(f"{current.name}: --task={current.task.name}, on {devices.describe(strategy)}.")
    say(*(f"  {note}" for note in notes))
    say(f"{'Resuming' if record else 'Starting'} the run in {run_dir}.")
    job = Job(
        run_dir,
        export_dir,
        identity,
        strategy,
        lambda stage: [Progress(stage)],
        say,
        reworded,
        started,
    )
    try:
        # Once more, because joining a cluster gives the signal to TensorFlow.
        with stopping.on_sigterm():
            result = job.carry_out(current)
    except BaseException as stop:
        cause = stop if isinstance(stop, _INTERRUPTIONS) else stop.__cause__
        if isinstance(cause, _INTERRUPTIONS) and not stopping.is_out_of_memory(cause):
            stop.add_note(f"To resume:\n  {_command(flags | {'run_dir': str(run_dir)})}")
        raise
    if result is not None:
        say(*summary(*result, run_dir, shown=notes))


def _require_inputs_spared(
    values: FlagValues, run_dir: Path | None, export_dir: Path | None
) -> None:
    given = {"--dataset": values.dataset, "--test_dataset": values.test_dataset}
    data = {flag: source for flag, source in given.items() if source not in (None, "digits")}
    # In a folder of images, a run's figures would be read as another class.
    closed = {flag: source for flag, source in data.items() if not _is_idx_folder(Path(source))}
    output_paths.require_outside("--run_dir", run_dir or Path("runs"), closed)
    output_paths.require_outside("--export_dir", export_dir or EXPORTS, closed)
    if run_dir:
        output_paths.require_spared_by_run(run_dir, data | {"--pretrained": values.pretrained})


def _is_idx_folder(path: Path) -> bool:
    return path.is_dir() and holds_idx(path)


def _read_run(
    values: FlagValues,
    settings: Settings,
    reading: dict[str, Any],
    run_dir: Path | None,
    record: Record | None,
) -> Run:
    if run_dir is None or record is None or record.choices is None:
        return run_reading.read_run(values, settings, reading, record)
    try:
        return run_reading.read_run(values, settings, reading, record)
    except InputError:
        # If the choices do not fit because the data has changed, that is the cause to name.
        data = run_reading.read_run(values, settings, reading).fingerprint()
        folder.is_finished(run_dir, Identity(defining_flags(values), data))
        raise


def _command(flags: dict[str, str]) -> str:
    script = sys.argv[0]
    program = [sys.executable, script] if Path(script).name == "train.py" else [script, "train"]
    return shlex.join([*program, *(f"--{name}={value}" for name, value in flags.items())])
