import numpy as np
import pytest

from keras_dbn import pipeline
from keras_dbn.pipeline.decay_trials import with_chosen_decay
from keras_dbn_settings import Settings


def noisy_patterns(flips):
    random = np.random.default_rng(0)
    patterns = random.random((6, 60)) < 0.5
    return patterns[random.integers(6, size=150)] ^ (random.random((150, 60)) < flips)


def test_noisier_rows_get_more_decay():
    def chosen(flips):
        problem = pipeline.prepare(noisy_patterns(flips), None, Settings(hidden_units=[32]))
        problem, (note,) = with_chosen_decay(problem, pipeline.Context())
        assert f"{problem.settings.weight_decay:.3g}" in note
        return problem.settings.weight_decay * len(problem.train)

    assert chosen(0.0) == pytest.approx(0.5)
    assert chosen(0.25) >= 2


@pytest.mark.parametrize(
    "given", [{"weight_decay": 0.0}, {"validation_rows": 0}, {"visible_units": "gaussian"}]
)
def test_there_is_no_trial_if_the_decay_is_given_or_cannot_be_judged(given):
    problem = pipeline.prepare(noisy_patterns(0.1), None, Settings(**given))
    same, notes = with_chosen_decay(problem, pipeline.Context())
    assert not notes
    assert same.settings.weight_decay == given.get("weight_decay", 0.5 / len(problem.train))
