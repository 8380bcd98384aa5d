import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf

import keras_dbn as kd
from keras_dbn.models.pretrainer import features_of
from keras_dbn.training import Rows, arguments, feeds

X = (np.random.default_rng(0).random((23, 12)) < 0.3).astype("float32")
GAPPY = X.copy()
GAPPY[-2:, :5] = np.nan


def memory_map(folder, values):
    np.save(folder / "x.npy", values)
    return np.load(folder / "x.npy", mmap_mode="r")


def slices(values):
    return tf.data.Dataset.from_tensor_slices(values)


def of_unknown_length(values):
    spec = tf.TensorSpec(values.shape[1:])
    return tf.data.Dataset.from_generator(lambda: iter(values), output_signature=spec)


def pretrained(x):
    dbn = kd.DBN([kd.BernoulliRBM(6, seed=0), kd.BernoulliRBM(3, seed=1)])
    trainer = kd.DBNPretrainer(dbn)
    histories = trainer.fit(x, epochs=2, batch_size=5, shuffle=False, verbose=0)
    return dbn.get_weights(), [history.history["loss"] for history in histories]


@pytest.fixture(scope="module")
def in_memory():
    return {False: pretrained(X), True: pretrained(GAPPY)}


SOURCES = {
    "memory map": (False, lambda folder: memory_map(folder, X.astype("uint8"))),
    "sparse matrix": (False, lambda _: scipy.sparse.coo_array(X)),
    "images with word labels": (False, lambda _: slices((X.reshape(-1, 4, 3, 1), ["a"] * 23))),
    "unknown length, with gaps": (True, lambda _: of_unknown_length(GAPPY)),
}


@pytest.mark.parametrize(("has_gaps", "make"), SOURCES.values(), ids=SOURCES)
def test_streamed_rows_train_every_layer_as_an_array_does(
    has_gaps, make, in_memory, tmp_path, monkeypatch
):
    monkeypatch.setattr(feeds, "_BLOCK_ROWS", 10)
    weights, losses = pretrained(make(tmp_path))
    for ours, expected in zip(weights, in_memory[has_gaps][0], strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-6)
    np.testing.assert_allclose(losses, in_memory[has_gaps][1], atol=1e-6)


def batches(feed, epoch=0):
    return [
        np.asarray(block.data[0])[rows[rows != feeds.PADDING]]
        for block in feed.blocks(epoch, None)
        for rows in block.order
        if rows[0] != feeds.PADDING
    ]


@pytest.mark.parametrize(
    ("dataset", "batch_size", "sizes"),
    [
        (slices(X), None, [23]),
        (slices(X), 10, [10, 10, 3]),
        (slices(X).batch(10), None, [10, 10, 3]),
        (slices(X).batch(10), 20, [20, 3]),
        (slices(X).batch(10, drop_remainder=True), None, [10, 10]),
        (slices(X.reshape(-1, 4, 3)), 10, [10, 10, 3]),
        (slices((X.reshape(-1, 4, 3), np.arange(23))), None, [23]),
        (slices(tf.sparse.from_dense(X)).batch(20), None, [20, 3]),
        (of_unknown_length(X).batch(22), None, [22, 1]),
    ],
)
def test_a_data_set_is_cut_into_batches_of_rows(dataset, batch_size, sizes):
    rows = arguments.rows_of(dataset, batch_size)
    found = batches(feeds.DatasetFeed(rows, batch_size, None, None, None))
    assert [len(batch) for batch in found] == sizes
    np.testing.assert_array_equal(np.concatenate(found).reshape(-1, 12), X[: sum(sizes)])


def test_with_a_step_limit_an_epoch_goes_on_where_the_last_one_ended():
    feed = feeds.DatasetFeed(Rows(slices(X).repeat().batch(2)), None, 5, None, 2)
    for epoch in (0, 1):
        np.testing.assert_array_equal(np.concatenate(batches(feed, epoch)), X[10 * epoch :][:10])


def test_a_data_set_that_cannot_be_repeated_is_refused():
    once = iter(X)
    spec = tf.TensorSpec((12,))
    dataset = tf.data.Dataset.from_generator(lambda: once, output_signature=spec).batch(32)
    with pytest.raises(kd.InputError, match="repeatable"):
        batches(feeds.DatasetFeed(Rows(dataset), None, None, None, None))


def test_a_data_set_of_dictionaries_is_refused_with_the_remedy():
    with pytest.raises(kd.InputError, match="as_supervised=True"):
        arguments.rows_of(slices({"image": X}), None)


def test_a_bad_row_in_a_later_block_is_refused(tmp_path):
    model = kd.RBMModel(kd.BernoulliRBM(2))
    model.compile(run_eagerly=True, steps_per_execution=2)
    rows = memory_map(tmp_path, np.vstack([X, X[:1] * 255]))
    with pytest.raises(kd.InputError, match="0 to 255"):
        kd.fit(model, rows, batch_size=10, shuffle=False, verbose=0)


def test_features_of_streamed_rows_are_not_held(tmp_path):
    rbm = kd.BernoulliRBM(4)
    expected = rbm(X)
    for source in (memory_map(tmp_path, X), scipy.sparse.csr_array(X), slices(X).batch(5)):
        features = features_of(rbm, Rows.of(source))
        assert features.source is source
        assert features.transform == features_of(rbm, Rows.of(source)).transform
        np.testing.assert_allclose(features.sample(23), expected, atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        pd.DataFrame(GAPPY, index=np.arange(23)[::-1] * 3),
        pd.DataFrame(GAPPY).astype("Int64"),
        np.ma.masked_equal(np.nan_to_num(GAPPY, nan=-1).astype(int), -1),
        GAPPY.astype(">f4"),
        GAPPY.tolist(),
    ],
    ids=["frame", "nullable frame", "masked", "big-endian", "lists"],
)
def test_other_containers_give_the_rows_of_their_array(values):
    np.testing.assert_array_equal(arguments.rows_of(values, None).sample(23), GAPPY)


def test_changes_to_a_copy_on_write_map_survive_reading(tmp_path):
    np.save(tmp_path / "x.npy", X)
    values = np.load(tmp_path / "x.npy", mmap_mode="c")
    values[:] = 0.5
    assert [Rows(values).read().mean() for _ in range(2)] == [0.5, 0.5]
