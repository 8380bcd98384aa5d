"""Checks and times the compiled RBM steps on a GPU machine that has JAX but no TensorFlow.

`write FOLDER` saves each case's StableHLO, its inputs and TensorFlow's result on the CPU.
`replay FOLDER` runs them through JAX's XLA client, beside a CD step in PyTorch. That is the same
program as TensorFlow compiles, but it is not a run of TensorFlow.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from rbm_cases import Case, ours

CASES = (
    "5000:784x500@100,cd-1",
    "5000:784x500@100,pcd-5",
    "3200:60x128@32,cd-1,mixed,relu,gaps",
    "5120:2000x1000@256,cd-1",
)
STEPS = 2  # Where a block's counters hold its number of steps.


def write(text: str, folder: Path) -> None:
    """Saves the first block of the case's `fit`, with the variables before and after one step."""
    import tensorflow as tf

    from keras_dbn.training import steps

    case = Case.parse(text)
    with mock.patch.object(steps, "shared_call", side_effect=StopIteration) as call:
        try:
            ours(case, case.data())()
        except StopIteration:
            function, data, order, counters, share = call.call_args.args
    trace = function.get_concrete_function(data, order, counters, share)
    program = function.experimental_get_compiler_ir(data, order, counters, share)("stablehlo")
    variables = {id(variable.handle): variable for variable in trace.variables}
    captured = [variables.get(id(each), each) for each in trace.captured_inputs]
    given = [each for each in tf.nest.flatten(data) if each is not None] + [order, counters]
    inputs = [each.numpy() for each in given + captured]
    function(data, order, tf.tensor_scatter_nd_update(counters, [[STEPS]], [1]), share)
    kernel = next(at for at, each in enumerate(captured) if "kernel" in getattr(each, "name", ""))
    np.savez_compressed(
        folder / f"{CASES.index(text)}.npz",
        *inputs,
        program=program,
        counters=len(given) - 1,
        kernel=len(given) + kernel,
        expected=captured[kernel].numpy(),
    )


def replayed(stored: Any, platform: str) -> tuple[float, Callable[[], int]]:
    """Returns the error of one step's change to the kernel, and what runs a whole block."""
    import jax
    from jax.extend.backend import get_compile_options

    jax.config.update("jax_enable_x64", True)
    device = jax.devices(platform)[0]
    options = get_compile_options(num_replicas=1, num_partitions=1)
    executable = device.client.compile_and_load(str(stored["program"]), [device], options)
    inputs = [stored[name] for name in stored.files if name.startswith("arr_")]
    counters = inputs[stored["counters"]]
    one_step = np.where(np.arange(len(counters)) == STEPS, 1, counters)
    first = [one_step if each is counters else each for each in inputs]
    outputs = executable.execute(jax.device_put(first, device))
    expected, before = stored["expected"], inputs[stored["kernel"]]
    kernel = next(np.asarray(each) for each in outputs if each.shape == expected.shape)
    error = np.linalg.norm(kernel - expected) / np.linalg.norm(expected - before)
    resident, kept = jax.device_put(inputs, device), int(stored["counters"]) + 1

    def run() -> int:
        # The program may write over its variables, which follow the counters.
        jax.block_until_ready(
            executable.execute([*resident[:kept], *map(jax.numpy.copy, resident[kept:])])
        )
        return int(counters[STEPS])

    return float(error), run


def pytorch(case: Case, as_graph: bool) -> Callable[[], int]:
    """Returns an epoch of plain CD with momentum on Bernoulli units, eager or as a CUDA graph."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = True  # As XLA does.
    x = torch.from_numpy(case.data()).cuda().clamp(0, 1)
    shapes = (case.inputs, case.hidden), (case.inputs,), (case.hidden,)
    weights = [0.01 * torch.randn(shape, device="cuda") for shape in shapes]
    velocities = [torch.zeros_like(weight) for weight in weights]
    kernel, visible_bias, hidden_bias = weights
    batches = torch.randperm(case.rows, device="cuda").split(case.batch)

    def epoch() -> None:
        for rows in batches:
            data = x[rows]
            positive = negative = torch.addmm(hidden_bias, data, kernel).sigmoid()
            for _ in range(case.steps):
                model = (
                    torch.addmm(visible_bias, negative.bernoulli(), kernel.T).sigmoid().bernoulli()
                )
                negative = torch.addmm(hidden_bias, model, kernel).sigmoid()
            sums = (
                data.T @ positive - model.T @ negative,
                (data - model).sum(0),
                (positive - negative).sum(0),
            )
            for weight, velocity, total in zip(weights, velocities, sums, strict=True):
                weight += velocity.mul_(0.9).add_(total, alpha=0.01 / case.batch)

    epoch()
    graph = torch.cuda.CUDAGraph()
    if as_graph:
        with torch.cuda.graph(graph):
            epoch()

    def run() -> int:
        (graph.replay if as_graph else epoch)()
        torch.cuda.synchronize()
        return len(batches)

    return run


def microseconds_a_step(run: Callable[[], int]) -> float:
    def once() -> float:
        started, steps = time.perf_counter(), run()
        return 1e6 * (time.perf_counter() - started) / steps

    return statistics.median([once() for _ in range(25)][5:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["write", "replay"])
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.action == "write":
        args.folder.mkdir(exist_ok=True)
        for text in CASES:
            write(text, args.folder)
        return
    print("| Case | Error, CPU | Error, GPU | Replay, µs | PyTorch, µs | As a CUDA graph, µs |")
    print("|---" * 6 + "|")
    for number, text in enumerate(CASES):
        stored = np.load(args.folder / f"{number}.npz")
        (on_cpu, _), (on_gpu, run) = (replayed(stored, platform) for platform in ("cpu", "gpu"))
        runs = run, pytorch(Case.parse(text), False), pytorch(Case.parse(text), True)
        times = " | ".join(f"{microseconds_a_step(each):.0f}" for each in runs)
        print(f"| `{text}` | {on_cpu:.1e} | {on_gpu:.1e} | {times} |", flush=True)


if __name__ == "__main__":
    main()
