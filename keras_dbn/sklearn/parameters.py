"""The estimators' arguments, which are the settings of the command line."""

import dataclasses
import inspect
import numbers
import textwrap
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from sklearn.utils import check_random_state

from keras_dbn.errors import InputError
from keras_dbn_settings import Settings

Class = TypeVar("Class", bound=type)

_FOR_RUNS_ONLY = (
    *("task", "seed", "test_fraction", "compare_scratch", "folds", "figure_format"),
    *("likelihood_steps", "like_threshold", "top", "window", "hop", "variable"),
    *("horizon", "lags", "time_column"),
)
_OWN = {
    "random_state": (None, "An int is the command line's `seed`. None draws one from NumPy."),
    "verbose": (0, "1 prints what was chosen from the data, and 2 adds a line for each epoch."),
}


def with_arguments(without: Collection[str], **extra: tuple[Any, str]) -> Callable[[Class], Class]:
    """Writes a class's `__init__`, and lists its arguments at the end of its docstring.

    scikit-learn reads the parameters from the signature, so `**kwargs` would not do.

    Args:
        without: The settings that mean nothing to this class.
        extra: The default and the description of each further argument.
    """
    settings = {
        field.name: (field.default, field.metadata["rule"].help)
        for field in dataclasses.fields(Settings)
        if field.name not in (*_FOR_RUNS_ONLY, *without)
    }
    arguments = {"hidden_units": settings["hidden_units"]} | extra | settings | _OWN
    fields = [
        (name, Any, dataclasses.field(default=default, kw_only=name != "hidden_units"))
        for name, (default, _) in arguments.items()
    ]
    described = "\n".join(f"{name}: {text}" for name, (_, text) in arguments.items())

    def decorate(estimator: Any) -> Any:
        estimator.__init__ = vars(dataclasses.make_dataclass(estimator.__name__, fields))[
            "__init__"
        ]
        # As in a dataclass. An estimator that was pickled without an argument then has its default.
        for name, (default, _) in arguments.items():
            setattr(estimator, name, default)
        estimator.__doc__ = f"{inspect.getdoc(estimator)}\n\nArgs:\n"
        estimator.__doc__ += textwrap.indent(described, "    ")
        return estimator

    return decorate


def settings_of(parameters: dict[str, Any], task: str) -> Settings:
    """Returns the checked settings. Parameters that are not settings are passed over."""
    seed = parameters.get("random_state")
    generator = check_random_state(seed)
    if not isinstance(seed, numbers.Integral):
        seed = generator.randint(2**31 - 1)
    names = {field.name for field in dataclasses.fields(Settings)}.intersection(parameters)
    values: dict[str, Any] = {name: parameters[name] for name in names}
    if isinstance(values.get("class_weight"), Mapping):  # The classifier applies those itself.
        del values["class_weight"]
    values.update(task=task, seed=seed)
    try:
        return Settings(**values)
    except ValueError as error:
        raise InputError(str(error)) from None
