import numpy as np
import pandas as pd
import pytest

from keras_dbn.encoding import fit_encoder
from keras_dbn.errors import InputError
from keras_dbn.runs import held_out, shared_rows

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])


def test_a_run_knows_its_own_rows_whatever_other_columns_come_with_them(tmp_path):
    encoder = fit_encoder(TABLE, np.arange(40))
    held_out.record(tmp_path, TABLE, encoder, np.array([3, 8]))
    assert held_out.rows_unseen_by(tmp_path, TABLE.assign(label="x"), encoder).tolist() == [3, 8]
    assert held_out.rows_unseen_by(tmp_path, TABLE + 1, encoder) is None


def test_a_damaged_record_of_rows_is_named(tmp_path):
    encoder = fit_encoder(TABLE, np.arange(40))
    for name in (held_out.SPLIT_FILE, shared_rows.SEEN_FILE):
        (tmp_path / name).write_text("{")
    with pytest.raises(InputError, match=r"split.json is damaged"):
        held_out.rows_unseen_by(tmp_path, TABLE, encoder)
    with pytest.raises(InputError, match=r"seen_rows.npz is damaged"):
        shared_rows.seen_by(tmp_path, TABLE, encoder, None)
