"""Measures streamed pretraining: how it scales with the rows, and its speed against memory.

Each case is one epoch for each layer, in a process of its own. The images are copied to a
temporary file first, `--copies` times over for the large case.

    python benchmarks/streaming.py [--dataset mnist] [--copies 10] [--hidden_units 500 200]
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SOURCES = ("memory", "memory_map", "dataset")


def write_files(arguments: argparse.Namespace) -> dict[str, float]:
    """Writes the rows once and many times over, in their own dtype."""
    import keras_dbn as kd

    x = np.asarray(kd.data.load(arguments.dataset).x[: arguments.rows])
    np.save(arguments.folder / "1.npy", x)
    path, shape = arguments.folder / "many.npy", (arguments.copies * len(x), *x.shape[1:])
    np.lib.format.open_memmap(path, "w+", x.dtype, shape).reshape(-1, *x.shape)[:] = x
    return {"rows": len(x), "highest": float(x.max())}


def train(arguments: argparse.Namespace) -> dict[str, float]:
    """Returns the seconds for each layer's epoch together, without compiling, and the peak RSS."""
    import keras
    import tensorflow as tf

    import keras_dbn as kd
    from keras_dbn.training import Rows

    source, name = arguments.job.split(":")
    x = np.load(arguments.folder / f"{name}.npy", mmap_mode="r" if source == "memory_map" else None)
    if source == "dataset":
        x = tf.data.Dataset.from_tensor_slices(x).batch(arguments.batch_size)
    rows = Rows.of(x).then(lambda pixels, _: tf.cast(pixels, tf.float32) / arguments.highest)
    trainer = kd.DBNPretrainer(kd.DBN([kd.BernoulliRBM(n, seed=0) for n in arguments.hidden_units]))
    options = {"epochs": 1, "batch_size": arguments.batch_size, "verbose": 0}

    class OneBlock(keras.callbacks.Callback):
        def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
            self.model.stop_training = True

    trainer.fit(rows, callbacks=[OneBlock()], **options)  # To compile.
    start = time.perf_counter()
    trainer.fit(rows, **options)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"seconds": seconds, "megabytes": peak / 2 ** (20 if sys.platform == "darwin" else 10)}


def in_new_process(job: str, *options: str) -> dict[str, float]:
    command = [sys.executable, __file__, *sys.argv[1:], f"--job={job}", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def report(arguments: argparse.Namespace, folder: str) -> None:
    # This process stays small, because a child's peak memory starts from its parent's.
    data = in_new_process("write", f"--folder={folder}")
    options = f"--folder={folder}", f"--highest={data['highest']}"
    jobs = [f"{source}:1" for source in arguments.sources] + ["memory_map:many"]
    rounds = [{job: in_new_process(job, *options) for job in jobs} for _ in range(arguments.rounds)]
    seconds, megabytes = (
        {job: statistics.median(found[job][key] for found in rounds) for job in jobs}
        for key in ("seconds", "megabytes")
    )
    print("| Source | Rows | Seconds | Peak memory |\n|---|---|---|---|")
    for job in jobs:
        rows = data["rows"] * (arguments.copies if job.endswith("many") else 1)
        print(f"| {job.split(':')[0]} | {rows:,} | {seconds[job]:.2f} | {megabytes[job]:,.0f} MB |")
    if "memory_map" in arguments.sources:
        longer, larger = (of["memory_map:many"] / of["memory_map:1"] for of in (seconds, megabytes))
        print(f"\n{arguments.copies}x the rows: {longer:.1f}x the time, {larger:.2f}x the memory")
    if "memory" in arguments.sources:
        for source in sorted(set(arguments.sources) - {"memory"}):
            print(f"{source}: {seconds['memory:1'] / seconds[f'{source}:1']:.0%} of memory's speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", default="mnist", help="images, as a TFDS name or a path")
    parser.add_argument("--rows", type=int, help="use only the first rows")
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--hidden_units", type=int, nargs="+", default=[500, 200])
    parser.add_argument("--batch_size", type=int, default=100)
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--rounds", type=int, default=1, help="report the median of this many")
    for name, kind in (("--job", str), ("--folder", Path), ("--highest", float)):
        parser.add_argument(name, type=kind, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        print(json.dumps((write_files if arguments.job == "write" else train)(arguments)))
        return
    with tempfile.TemporaryDirectory() as folder:
        report(arguments, folder)


if __name__ == "__main__":
    main()
