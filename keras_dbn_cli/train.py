"""`keras-dbn train`."""

import dataclasses
import os
import shlex
import sys
from pathlib import Path

import tensorflow as tf
from absl.flags import FlagValues

from keras_dbn import data
from keras_dbn.errors import InputError
from keras_dbn.runs import folder
from keras_dbn.runs.findings import Findings
from keras_dbn.runs.job import Job, Task
from keras_dbn.runs.network_task import NetworkTask
from keras_dbn.runs.ratings_task import RatingsTask
from keras_dbn.training.workers import is_chief
from keras_dbn_cli import flags
from keras_dbn_cli.main import STARTED
from keras_dbn_cli.progress import Progress

_MOST_CLASS_LINES = 20


def run(values: FlagValues) -> None:
    strategy = _strategy(values)
    say = print if is_chief(strategy) else lambda *_: None
    task = _task(values)
    defining = flags.defining_flags(values)
    run_dir = Path(values.run_dir) if values.run_dir else None
    export_dir = Path(values.export_dir or Path("saved_models", task.name))
    if run_dir and folder.is_finished(run_dir, defining, task.fingerprint()):
        say(f"The run in {run_dir} has finished already. Nothing was changed.")
        return
    if is_chief(strategy):
        folder.require_writable(run_dir or Path("runs", task.name), "--run_dir")
        folder.require_writable(export_dir, "--export_dir")
    run_dir = run_dir or folder.new_folder(task.name)

    say(f"Task: {task.settings.task} {task.name}, on {_devices(strategy)}.")
    for note in task.notes:
        say(f"  {note}")
    job = Job(run_dir, export_dir, defining, strategy, lambda stage: [Progress(stage)], STARTED)
    try:
        result = job.run(task)
    except (KeyboardInterrupt, OSError, tf.errors.OpError) as stop:
        typed = [f"--{name}={value}" for name, value in {**defining, "run_dir": run_dir}.items()]
        stop.add_note(f"To resume:\n  {shlex.join([*_program(), *typed])}")
        raise
    if result is not None:
        _summarise(*result, run_dir, shown_notes=task.notes)


def _program() -> list[str]:
    script = Path(sys.argv[0])
    return [sys.executable, str(script)] if script.name == "train.py" else [str(script), "train"]


def _task(values: FlagValues) -> Task:
    settings = flags.settings_from(values)
    size = flags.numbers("image_size", values.image_size, int)
    options = data.ReadOptions(
        **flags.reading_options(values),
        image_size=size * 2 if size and len(size) == 1 else size,
        color_mode=values.color_mode,
        categorical_columns=settings.categorical_columns or None,
    )
    columns = {name: values[name].value for name in ("user_column", "item_column", "rating_column")}
    if settings.task is None and values.target is None:
        is_file = os.path.isfile(values.dataset)
        if any(columns.values()) or (is_file and data.looks_like_ratings(values.dataset)):
            settings = dataclasses.replace(settings, task="recommend")
    sources = (values.dataset, values.test_dataset)
    if settings.task != "recommend":
        if stray := [name for name, value in columns.items() if value]:
            raise InputError(f"--{stray[0]} is for --task=recommend.")
        return NetworkTask(settings, options, *sources, values.target, values.pretrained)
    if stray := [name for name in ("target", "pretrained", "labeled_rows") if values[name].value]:
        raise InputError(f"--{stray[0]} is not for --task=recommend.")
    return RatingsTask(settings, options, *sources, **columns)


def _strategy(values: FlagValues) -> tf.distribute.Strategy:
    if values.strategy == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    if values.strategy == "multi_worker":
        if "TF_CONFIG" not in os.environ or not values.run_dir:
            raise InputError(
                "--strategy=multi_worker needs the TF_CONFIG variable, and a --run_dir that every "
                "worker can read."
            )
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster: {error}") from error
    return tf.distribute.get_strategy()


def _devices(strategy: tf.distribute.Strategy) -> str:
    gpus = tf.config.list_physical_devices("GPU")
    name = "the CPU"
    if gpus:
        name = f"the GPU ({tf.config.experimental.get_device_details(gpus[0]).get('device_name')})"
    replicas = strategy.num_replicas_in_sync
    return name + f", with {replicas} replicas" * (replicas > 1)


def _summarise(findings: Findings, export: Path, run_dir: Path, shown_notes: list[str]) -> None:
    print()
    for note in findings.notes:
        if note not in shown_notes:
            print(note)
    metrics = findings.metrics
    headline = [name for name in metrics if name.startswith("test_") or name.endswith("_at_10")]
    headline = [name for name in headline if not name.startswith("baseline_")]
    for name in headline or [
        name for name in metrics if name.startswith(("train_", "validation_"))
    ]:
        measure = "_" + name.removeprefix("test_")
        rivals = ", ".join(
            f"{rival.removeprefix('baseline_').removesuffix(measure)} {value:.4g}"
            for rival, value in metrics.items()
            if rival.startswith("baseline_") and rival.endswith(measure)
        )
        print(f"{name:<22} {metrics[name]:.5g}" + f"   (baselines: {rivals})" * bool(rivals))
    classes = findings.per_class
    if classes is not None and classes["rows"].max() > 2 * classes["rows"].min():
        print("\nThe classes are imbalanced. The smallest first:")
        smallest = classes.sort_values("rows").head(_MOST_CLASS_LINES)
        print(smallest.to_string(index=False, float_format="{:.3f}".format))
    print(f"\nRun folder:  {run_dir}")
    print(f"Report:      {run_dir / 'report.html'}")
    print(f"Curves:      tensorboard --logdir {shlex.quote(str(run_dir / 'logs'))}")
    print(f"Export:      {export}")
