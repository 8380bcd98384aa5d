"""What the commands that run an export share."""

from keras_dbn.encoding import Encoder, encoder_from_config
from keras_dbn.errors import InputError
from keras_dbn.export import Export
from keras_dbn.files import require_local
from keras_dbn.tasks import TASKS, Classify, Forecast, Recommend, Unsupervised


def is_recommender(export: Export) -> bool:
    return isinstance(TASKS.get(export.schema.get("task", "")), Recommend)


def is_forecaster(export: Export) -> bool:
    return isinstance(TASKS.get(export.schema.get("task", "")), Forecast)


def open_export(path: str) -> tuple[Export, Encoder]:
    """Opens an export that takes raw rows."""
    require_local("--model", path)
    export = Export.open(path)
    if is_recommender(export):
        raise InputError(f"{export.path} is a recommender. Use `keras-dbn recommend`.")
    if is_forecaster(export):
        raise InputError(f"{export.path} is a forecaster. Use `keras-dbn forecast`.")
    if "task" not in export.schema:
        raise InputError(
            f"{export.path} holds a bare Keras model, which does not say how to read a file. "
            "Export an estimator or a run, or call it through tf.saved_model.load."
        )
    try:
        return export, encoder_from_config(export.schema["encoder"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The schema in {export.path} is damaged, or from a newer keras-dbn ({error})."
        ) from error


def require_signature(export: Export, signature: str, purpose: str) -> None:
    """Refuses an export that cannot do what an unsupervised one of today can."""
    if signature in export.signatures:
        return
    if not isinstance(task := TASKS[export.schema["task"]], Unsupervised):
        by_class = ", or to draw from a class, with --network=up_down or classification_rbm"
        hint = by_class if isinstance(task, Classify) and signature == "sample" else ""
        raise InputError(
            f"{export.path} was trained with --task={export.schema['task']}, and cannot {purpose}. "
            f"Train with --task=unsupervised{hint}."
        )
    raise InputError(
        f"{export.path} has no signature {signature!r}, and cannot {purpose}: an imputer or an "
        "earlier keras-dbn wrote it. Train again with --task=unsupervised."
    )
