import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd

JOB = Path(__file__).with_name("distributed_job.py")


def run_job(kind, folder, configs):
    """Runs a process for each TF_CONFIG, and returns what each found."""
    processes = []
    try:
        for name, config in configs.items():
            with (folder / f"{name}.log").open("w") as log:
                command = [sys.executable, JOB, kind, folder, name]
                variables = os.environ | {"TF_CONFIG": json.dumps(config)}
                variables["CUDA_VISIBLE_DEVICES"] = ""
                processes.append(subprocess.Popen(command, env=variables, stdout=log, stderr=log))
        for name, process in zip(configs, processes, strict=True):
            assert process.wait(300) == 0, (folder / f"{name}.log").read_text()[-4000:]
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / f"{name}.json").read_text()) for name in configs]


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_device")
    runpy.run_path(str(JOB))["main"]("one_device", folder, "chief")
    return json.loads((folder / "chief.json").read_text())


@pytest.fixture(scope="module", params=["mirrored", "multi_worker"])
def job(request, tmp_path_factory):
    folder, configs = tmp_path_factory.mktemp(request.param), {"chief": {}}
    if request.param == "multi_worker":
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
        configs = {
            name: {"cluster": cluster, "task": {"type": "worker", "index": index}}
            for index, name in enumerate(["chief", "other"])
        }
    return folder, run_job(request.param, folder, configs)


def replicas(job, name):
    return [replica for process in job[1] for replica in process[name]]


@pytest.mark.parametrize("stage", ["pretrained", "tuned"])
def test_all_replicas_end_with_equal_weights(job, stage):
    first, second = replicas(job, stage)
    assert first == second


def test_quality_is_that_of_one_device(job, one_device):
    for found in job[1]:
        # Only the first layer has the same inputs in both, so only its error compares.
        assert found["losses"][0] == pytest.approx(one_device["losses"][0], abs=0.01)
        assert min(found["accuracy"], one_device["accuracy"]) > 0.97


def test_validation_counts_each_row_once(job):
    logged, computed = job[1][0]["val_loss"]
    assert logged == pytest.approx(computed, rel=1e-4)


def test_each_replica_has_its_own_noise_and_chains(job):
    # All chains start as zeros, so with shared noise the halves would stay equal.
    first, second = np.split(np.array(job[1][0]["chains"]), 2)
    assert (first != second).mean() > 0.2
    assert first.any() and second.any()


def test_the_update_is_the_mean_over_the_global_batch(job, one_device):
    for found in [*job[1], one_device]:
        assert found["rbm_update"] == pytest.approx(found["row_mean"], abs=1e-5)
        assert found["clipped_update"] == pytest.approx(np.minimum(found["row_mean"], 0.25))


def test_pretraining_resumes_bit_for_bit(job):
    assert replicas(job, "resumed") == replicas(job, "pretrained")
    assert {found["epochs_after_resuming"] for found in job[1]} == {24 - 3}


def test_only_the_chief_writes(job):
    written = {path.name for path in (job[0] / "chief").iterdir()}
    assert {"log_layer_1.csv", "model_layer_2.keras", "layer_1"} <= written
    assert not list(job[0].glob("other/*"))


def test_one_device_strategy_trains_as_no_strategy_does():
    def kernel(strategy):
        with strategy.scope():
            model = kd.RBMModel(kd.BernoulliRBM(3, seed=0))
            model.compile()
        model.fit(np.eye(8), epochs=2, batch_size=3, verbose=0)
        return model.rbm.kernel.numpy()

    strategies = tf.distribute.OneDeviceStrategy("CPU:0"), tf.distribute.get_strategy()
    np.testing.assert_allclose(*map(kernel, strategies), atol=1e-6)
