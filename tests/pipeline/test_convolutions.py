"""When a stack is convolutional, and what it then does."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd
from keras_dbn import noise, pipeline
from keras_dbn.pipeline import networks, spreading
from keras_dbn.pipeline.distortions import Gain, Shift
from keras_dbn.sklearn import DBNClassifier, DBNTransformer
from keras_dbn_settings import Settings


def bars(count=240, side=16, seed=0):
    """Returns images of a short bar somewhere, and whether it is upright."""
    rng = np.random.default_rng(seed)
    x, y = rng.integers(30, size=(count, side, side)).astype("uint8"), np.arange(count) % 2
    for image, is_upright, (top, left) in zip(
        x, y, rng.integers(side - 5, size=(count, 2)), strict=True
    ):
        (image.T if is_upright else image)[top, left : left + 5] = 255
    return x, y


def chosen(x, y, **options):
    return pipeline.prepare(x, y, Settings(**options)).settings


@pytest.mark.parametrize(
    ("options", "filters"),
    [
        ({}, (16, 32)),
        ({"task": "regress"}, (16, 32)),
        ({"pretrain_epochs": 0}, (16, 32)),
        ({"sampler": "pt"}, ()),
        ({"hidden_types": "bernoulli"}, ()),
        ({"kernel_size": [3, 3, 3]}, (16, 32, 64)),
        ({"filters": 4, "hidden_units": [9, 8]}, (4,)),
        ({"filters": 0}, ()),
        ({"hidden_units": 20}, ()),
        ({"pretrain_epochs": [1, 2]}, ()),
        ({"network": "dbm"}, ()),
        ({"task": "autoencode"}, ()),
        ({"task": "unsupervised"}, ()),
    ],
)
def test_images_get_filters_unless_a_dense_stack_is_asked_for(options, filters):
    x, y = bars(40)
    settings = chosen(x, y, **options)
    assert settings.convolutions == filters
    assert len(settings.pretrain_epochs) == len(filters) + len(settings.hidden_units)
    again = pipeline.prepare(x, y, settings).settings  # As when the run resumes.
    assert again == settings


def test_small_images_and_flat_rows_stay_dense():
    x, y = bars(40)
    assert not chosen(x[:, 1:], y).convolutions
    assert not chosen(x.reshape(40, -1), y).convolutions
    assert chosen(x[..., None].repeat(3, axis=-1), y).convolutions


def test_standardised_images_and_signals_are_scaled_alike_at_every_position():
    x, y = bars(40)
    x = (x[..., None] - 20.0) / 50
    x[:, 0, 0] = 0  # A constant pixel keeps its place.
    for rows, options in (x, {}), (x.reshape(40, 128, 2), {"filters": 4}):
        problem = pipeline.prepare(rows, y, Settings(**options))
        assert problem.settings.convolutions
        units = problem.visible.read()[..., 0]
        assert np.diff(units.ravel()[rows[..., 0].argsort(axis=None)]).min() >= 0


def test_filters_slide_along_a_narrow_array_of_whole_numbers_and_not_across_its_channels():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    letters = np.eye(4)[rng.integers(4, size=(40, 50))]
    counts, readings = rng.integers(99, size=(40, 50, 3)), rng.integers(-99, 99, size=(40, 50, 3))
    for x, axes in (letters, 1), (counts, 1), (readings, 1), (bars(40, side=8)[0], 2):
        problem = pipeline.prepare(x, y, Settings(filters=4))
        kernel = networks.make_dbn(problem.settings, problem.encoder).rbms[0].kernel
        assert kernel.shape[axes:] == (x.shape[2] if axes == 1 else 1, 4)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((256,), {"filters": 4}, "Reshape an array"),
        ((256,), {"input_shift": 1}, "rows are flat"),
        ((16, 16), {"filters": 0, "pool_size": 2}, "Give `filters` too"),
        ((16, 16), {"filters": [4, 4], "kernel_size": [3, 3, 3]}, "2 convolutional layers"),
        ((16, 16), {"filters": [4, 0]}, "single 0"),
        ((16, 16), {"filters": 10**8}, "GB of memory"),
        ((16, 16), {"filters": [10**6, 10**6], "batch_size": 1, "pool_size": 16}, "GB of memory"),
    ],
)
def test_what_cannot_work_is_refused_before_training(shape, options, message):
    x, y = bars(40)
    with pytest.raises(ValueError, match=message):
        chosen(x.reshape(40, *shape), y, **options)


def test_a_classifier_knows_a_bar_wherever_it_is_and_its_features_are_flat():
    (x, y), (new, truth) = bars(), bars(seed=1)
    classifier = DBNClassifier(pretrain_epochs=5, finetune_epochs=20, random_state=0).fit(x, y)
    assert classifier.score(new, truth) > 0.95
    assert classifier.fitted_.transform(new, layer=0).shape == (240, 8 * 8 * 16)
    assert classifier.transform(new).shape == (240, len(classifier.get_feature_names_out()))
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(copy.predict_proba(new), classifier.predict_proba(new))


@pytest.mark.parametrize("task", ["unsupervised", "autoencode"])
def test_tasks_without_labels_take_filters(task):
    x = np.reshape(kd.data.load("digits").x[:300], (300, 8, 8))
    epochs = {"finetune_epochs": 10} if task == "autoencode" else {"gibbs_steps": 1}
    transformer = DBNTransformer([6], task=task, filters=3, pretrain_epochs=5, **epochs)
    assert transformer.fit_transform(x).shape == (300, 6)
    assert transformer.fitted_.outputs(x)["reconstruction"].shape == x.shape


def test_rescaling_multiplies_the_features_by_one_number():
    x, y = bars(40)
    problem = pipeline.prepare(x, y, Settings(pretrain_epochs=0))
    dbn = networks.make_dbn(problem.settings, problem.encoder)
    for rbm in dbn.rbms:
        rbm.hidden.base().bias.assign_add(np.full(rbm.units, 0.1))
    network = dbn.to_classifier(2)
    networks.rescale_relu_layers(network)
    values = x / np.float32(255)
    before = dbn(values).numpy()
    for layer in network.layers[:-1]:
        values = layer(values)
    factor = np.sum(values) / before.sum()
    assert factor < 0.5
    np.testing.assert_allclose(values, before * factor, atol=1e-5)


def test_the_way_down_from_patches_averages_those_that_overlap():
    rbm = kd.ConvRBM(1, 4, hidden=kd.unit_types.NoisyReLU(), visible=kd.unit_types.Gaussian())
    patches, x = rbm.for_patches(), np.ones((1, 16, 1), "float32")
    for each in rbm, patches:
        each.build(x.shape)
    patches.kernel.assign(np.full((4, 1, 1), 0.5))
    rbm.copy_from_patches(patches)
    np.testing.assert_allclose(patches.reconstruct(x), x)
    np.testing.assert_allclose(rbm.reconstruct(x)[:, 3:-3], x[:, 3:-3])


def test_each_image_is_shifted_by_itself_and_its_edge_is_repeated():
    image = np.arange(25, dtype="float32").reshape(5, 5)
    shifted = Shift(most=1, axes=2)(tf.constant(np.tile(image, (200, 1, 1))), noise.key(0)).numpy()
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (5, 5))
    assert {each.tobytes() for each in shifted} == {
        each.tobytes() for each in windows.reshape(9, 5, 5)
    }


def test_each_channel_of_each_window_gets_one_gain():
    gains = Gain(most=0.4, axes=1)(tf.ones((500, 3, 2)), noise.key(0)).numpy()
    np.testing.assert_array_equal(gains[:, 0], gains[:, 2])
    assert abs(np.corrcoef(gains[:, 0].T)[0, 1]) < 0.15
    np.testing.assert_allclose(np.log([gains.min(), gains.max()]), [-0.4, 0.4], atol=0.01)


def test_the_rivals_spread_labels_too_by_their_own_filters(monkeypatch):
    spread, stacks = spreading.with_spread_labels, []
    monkeypatch.setattr(
        spreading, "with_spread_labels", lambda *given: stacks.append(spread(*given)) or stacks[-1]
    )
    settings = Settings(labeled_rows=10, pretrain_epochs=3, finetune_epochs=1, compare_scratch=True)
    pipeline.fit(pipeline.prepare(*bars(), settings))
    assert [any(problem.settings.pretrain_epochs) for problem, _ in stacks] == [True, False]
    assert all("cross-validated on the 10 labels" in notes[0] for _, notes in stacks)
