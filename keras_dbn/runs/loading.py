"""Opening a finished run."""

from pathlib import Path

from keras_dbn.errors import InputError
from keras_dbn.files import require_local
from keras_dbn.forecasting import Forecaster
from keras_dbn.pipeline.fitted import DESCRIPTION_FILE, FittedModel
from keras_dbn.recommender import RBMRecommender

RECOMMENDER_FILE = "recommender.npz"
FORECASTER_FILE = "forecaster.npz"


def load_run(run_dir: str | Path) -> FittedModel | RBMRecommender | Forecaster:
    """Returns a run's fitted model, which predicts from raw data and can be exported again."""
    require_local("`run_dir`", run_dir)
    folder = Path(run_dir).expanduser()
    if (folder / RECOMMENDER_FILE).exists():
        return RBMRecommender.load(folder / RECOMMENDER_FILE)
    if (folder / FORECASTER_FILE).exists():
        return Forecaster.load(folder / FORECASTER_FILE)
    if not (folder / DESCRIPTION_FILE).exists():
        raise InputError(
            f"{folder} is not a finished run: it has no {DESCRIPTION_FILE}. Give a folder such as "
            "runs/NAME/TIME, or run its command again to finish it."
        )
    return FittedModel.load(folder)
