import pytest

from keras_dbn.tasks import TASKS
from keras_dbn_cli import flags, run_reading


@pytest.mark.parametrize(
    ("task", "unused"),
    [
        ("classify", "--likelihood_steps"),
        ("regress", "--likelihood_steps --spread_labels"),
        ("unsupervised", "--dropout --spread_labels"),
    ],
)
def test_the_flags_that_a_task_does_not_use_are_named(task, unused):
    values = flags.train_flags()
    values(["keras-dbn", "--likelihood_steps=9", "--nospread_labels", "--dropout=0.5"])
    (note,) = run_reading.notes_on_unused(values, TASKS[task])
    assert note.endswith(f"no use for them: {unused}.")
