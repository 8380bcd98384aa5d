import types

import pytest

from keras_dbn_cli import progress


@pytest.fixture
def lines(monkeypatch, capsys):
    """Gives what is printed when each epoch, of one block, ends at the given second."""

    def run(stage, ends, first=0):
        clock = types.SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
        monkeypatch.setattr(progress, "time", clock)
        callback = progress.Progress(stage)
        callback.set_params({"epochs": 100, "steps": 1})
        callback.on_train_begin()
        for epoch, end in enumerate(ends, first):
            callback.on_epoch_begin(epoch)
            clock.now = end
            callback.on_train_batch_end(0, {"loss": 0.5})
        callback.on_train_end()
        return capsys.readouterr().out.splitlines()

    return run


def test_the_time_left_waits_for_a_steady_pace_and_leaves_out_compiling(lines):
    assert lines("finetune", [30, 31, 32, 33]) == [
        "Fine-tuning: epoch 3/100, 1:37 left  loss 0.5",
        "Fine-tuning: epoch 4/100, took 0:33  loss 0.5",
    ]


def test_a_resumed_stage_says_so(lines):
    assert lines("finetune_all_rows", [1], 7)[0] == "Fine-tuning, all rows: resuming after epoch 7."
