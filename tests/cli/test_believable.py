"""Scores that copies, ids or shared rows would flatter, and models that are not to be trusted."""

import numpy as np
import pandas as pd
import pytest
from cli_runs import ADAM, call, train

RANDOM = np.random.default_rng(0)
# Large enough to learn its training rows by heart.
MEMORISER = f"--target=y --hidden_units=64 --pretrain_epochs=0 {ADAM} --finetune_epochs=30"
MEMORISER += " --validation_rows=0"


def noise(rows):
    table = pd.DataFrame(RANDOM.normal(size=(rows, 10)).round(2)).add_prefix("x")
    return table.assign(y=RANDOM.choice(["no", "yes"], rows))


@pytest.mark.parametrize("has_id", [False, True])
def test_random_labels_score_no_better_than_chance(tmp_path, has_id):
    owners = RANDOM.permutation(400) % 100
    table = noise(100).iloc[owners]
    if has_id:
        table = table.assign(patient_id=owners, x0=RANDOM.normal(size=400))
    table.to_csv("t.csv", index=False)
    run = train(tmp_path, "t.csv", MEMORISER)
    assert run.metrics["train_accuracy"] > 0.95
    assert run.metrics["test_accuracy"] < 0.75
    assert ("groups the splits" in run.out) == has_id


def test_test_rows_that_training_saw_are_counted_and_scored_apart(tmp_path):
    table = noise(150)
    table[:100].to_csv("t.csv", index=False)
    table[40:].to_csv("test.csv", index=False)
    run = train(tmp_path / "a", "t.csv", f"{MEMORISER} --test_dataset=test.csv", report=True)
    answers = run.table("test_predictions")
    assert run.metrics["shared_test_rows"] == 60
    assert (
        run.metrics["unshared_test_accuracy"] == (answers["truth"] == answers["label"])[60:].mean()
    )
    for text in (run.out, (run.folder / "report.html").read_text()):
        assert "60 of 110 test rows are training rows" in text

    flags = f"{MEMORISER.replace('--hidden_units=64', '')} --pretrained={run.folder}"
    table[100:].to_csv("other.csv", index=False)
    again = train(tmp_path / "b", "other.csv", f"{flags} --test_dataset=t.csv")
    assert "Every test row is a training row" in again.out


def test_a_model_behind_its_baseline_says_so_in_the_summary_and_the_report(tmp_path):
    table = noise(200)
    table.assign(y=3 * table["x0"]).to_csv("t.csv", index=False)
    run = train(tmp_path, "t.csv", f"{MEMORISER} --finetune_epochs=1", report=True)
    for text in (run.out, (run.folder / "report.html").read_text("utf-8")):
        assert "behind the baseline “Ridge regression”" in text


def test_test_labels_that_were_all_unseen_stop_the_run_before_training(tmp_path):
    table = noise(60)
    table.to_csv("t.csv", index=False)
    table.assign(y=table["y"] + ".").to_csv("test.csv", index=False)
    run = train(tmp_path, "t.csv", f"{MEMORISER} --test_dataset=test.csv", status=1)
    assert "'no', 'yes'" in run.err and "'no.', 'yes.'" in run.err
    assert not run.folder.exists()


def test_predict_keeps_rows_of_gaps_and_counts_unknown_values(tmp_path):
    table = noise(60).assign(hue=["red", "tan"] * 30)
    table.to_csv("t.csv", index=False)
    run = train(tmp_path, "t.csv", f"{MEMORISER} --finetune_epochs=1")
    table[:6].assign(hue="pink").reindex([0, 9, 1, 2, 9]).to_csv("new.csv", index=False)
    result = call("predict", f"--model={run.exports}", "--input=new.csv", "--output=out.csv")
    assert "3 in 'hue'" in result.out
    assert pd.read_csv("out.csv")["label"].notna().tolist() == [True] * 5
