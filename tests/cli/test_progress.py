import sys
import types

import pytest
import tqdm

from keras_dbn_cli import progress


@pytest.fixture
def printed(monkeypatch, capsys):
    """Gives what is printed when each epoch, of one block, ends at the given second."""

    def run(stage, ends, first=0):
        clock = types.SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
        monkeypatch.setattr(progress, "time", clock)
        monkeypatch.setattr(tqdm.std, "time", clock.perf_counter)
        callback = progress.Progress(stage)
        callback.set_params({"epochs": 100, "steps": 1})
        callback.on_train_begin()
        for epoch, end in enumerate(ends, first):
            callback.on_epoch_begin(epoch)
            clock.now = end
            callback.on_train_batch_end(0, {"loss": 0.5})
            callback.on_epoch_end(epoch, {"loss": 0.5, "val_loss": epoch})
        callback.on_train_end()
        return capsys.readouterr().out

    return run


def test_a_log_gets_a_whole_line_every_ten_seconds_at_a_pace_without_compiling(
    printed, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("LINES", "20")
    assert printed("finetune", [30, 35, 40, 45, 50, 55]).split("\n") == [
        "Fine-tuning: epoch 3/100, 08:05 left  loss 0.5  val_loss 1",
        "Fine-tuning: epoch 5/100, 07:55 left  loss 0.5  val_loss 3",
        "Fine-tuning: epoch 6/100, took 00:55  loss 0.5  val_loss 5",
        "",
    ]


def test_a_terminal_keeps_one_line_which_waits_for_a_steady_pace(printed, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("COLUMNS", raising=False)
    drawn = [text for text in printed("finetune", [30, 31, 32, 33]).split("\r") if text.strip()]
    assert drawn == [
        "Fine-tuning: epoch 3/100, 01:37 left  loss 0.5  val_loss 1",
        "Fine-tuning: epoch 4/100, 01:36 left  loss 0.5  val_loss 2",
        "Fine-tuning: epoch 4/100, took 00:33  loss 0.5  val_loss 3\n",
    ]


def test_a_resumed_stage_says_so(printed):
    first_line = printed("finetune", [1], 7).splitlines()[0]
    assert first_line == "Fine-tuning: resuming after epoch 7."


def test_a_stage_with_no_epochs_left_prints_nothing(printed):
    assert printed("finetune", []) == ""
