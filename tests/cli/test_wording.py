import pytest

from keras_dbn_cli import flags
from keras_dbn_cli.wording import with_flags


@pytest.mark.parametrize(
    ("message", "training", "predicting"),
    [
        ("Give `split='random'`.", "Give --split=random.", "Give `split='random'`."),
        ("`decimal=','`, `header=False`", *["--decimal=,, --header=false"] * 2),
        ("`source` is empty", "--dataset is empty", "--input is empty"),
        ("`validation_rows=0` or `x`", "--validation_rows=0 or `x`", "`validation_rows=0` or `x`"),
    ],
)
def test_an_argument_becomes_a_flag_where_the_command_has_one(message, training, predicting):
    assert with_flags(flags.train_flags(), message) == training
    assert with_flags(flags.predict_flags(), message) == predicting
