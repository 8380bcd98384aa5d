import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_dbn as kd
from keras_dbn.models import averaging
from keras_dbn.models.members import NO_FOLD, Members

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(12, 3)).astype("float32")
Y, FOLDS = np.arange(12) % 3, np.array([0, 1, NO_FOLD, 0] * 3, "int32")
START = [(RANDOM.normal(size=(2, *s)), RANDOM.normal(size=(2, s[1]))) for s in [(3, 6), (6, 3)]]


def classifier(**options):
    dbn = kd.DBN([kd.GaussianRBM(6, hidden=kd.unit_types.NoisyReLU())])
    dbn.build((None, 3))
    return dbn.to_classifier(3, **options)


def started(**options):
    members = Members(classifier(**options), 2)
    members.compile(keras.optimizers.SGD(0.1))
    members.start_from(START)
    return members


def values_by_hand(member):
    (kernels, biases), (top, top_biases) = START
    return np.maximum(0, X @ kernels[member] + biases[member]) @ top[member] + top_biases[member]


@pytest.mark.parametrize("margin", [0, 0.5])
def test_each_member_takes_the_step_that_it_would_alone_without_its_fold(margin):
    members = started(margin=margin)
    members.train_step((X, (Y, FOLDS)))
    for member in range(2):
        alone = classifier(margin=margin, optimizer=keras.optimizers.SGD(0.1))
        alone.set_weights([part[member] for layer in START for part in layer])
        alone.train_on_batch(X, Y, sample_weight=(member != FOLDS).astype("float32"))
        (_, biases), (top, top_biases) = members.learned()
        found = [biases[member], top[member], top_biases[member]]
        for ours, theirs in zip(found, alone.get_weights()[1:], strict=True):
            assert_allclose(ours, theirs, atol=1e-5)


def test_a_row_is_validated_by_the_member_that_left_it_out_or_else_by_all():
    first, second = values_by_hand(0), values_by_hand(1)
    expected = np.choose(FOLDS[:, None] + 1, [(first + second) / 2, first, second])
    assert_allclose(started().held_out_values(X, FOLDS), expected, atol=1e-5)


def test_the_stock_model_adds_up_its_members_and_a_linear_one():
    kernel, bias = RANDOM.normal(size=(3, 3)), RANDOM.normal(size=3)
    halves = averaging.with_output_share(START, 0.5)
    weights = averaging.joined(halves, averaging.linear_member(START, kernel, bias))
    expected = (values_by_hand(0) + values_by_hand(1)) / 2 + X @ kernel + bias
    model = averaging.summed(classifier(), weights)
    assert_allclose(model(X), keras.ops.softmax(expected), atol=1e-5)
