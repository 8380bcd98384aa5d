"""Holds docs/reference.md to the source. A new name or flag needs one row there, and no more."""

import inspect
import re

import pytest
from manual import section, spans, table_rows
from sklearn.base import BaseEstimator

import keras_dbn as kd
from keras_dbn.pipeline import FittedModel
from keras_dbn_cli import flags
from keras_dbn_cli.main import COMMANDS
from keras_dbn_settings import Settings

PAGE = "reference.md"
PYTHON = {spans(name)[0]: text for name, text in table_rows(section(PAGE, "## Python"))}
DOCUMENTED = {entry.partition("(")[0]: entry for entry in PYTHON}
# The classes whose own methods are listed, each with those that only the package calls.
INTERNAL_METHODS = {
    "RBMLayer": "",
    "RBMModel": "inspect inspected shuffle_seed",
    "DBN": "draw draw_gaps feature_layers with_rbms",
    "DBM": "",
    "DBNPretrainer": "",
    "RBMRecommender": "serving",
    "FittedModel": "answers completer read load save schema serving",
    "callbacks.PretrainCallback": "",
}


def find(name):
    found = kd.pipeline if name.startswith(FittedModel.__name__) else kd
    for part in name.split("."):
        found = getattr(found, part)
    return found


def exported(module, prefix=""):
    for name in module.__all__:
        if inspect.ismodule(member := getattr(module, name)):
            yield from exported(member, f"{name}.")
        else:
            yield prefix + name


def methods(name):
    kind = find(name)
    for method in vars(kind).keys() - INTERNAL_METHODS[name].split():
        is_inherited = any(hasattr(base, method) for base in kind.__bases__)
        if inspect.isroutine(getattr(kind, method)) and not (is_inherited or method[0] == "_"):
            yield f"{name}.{method}"


def entry_for(name):
    """Returns the name with its signature, unless it is a class that only inherits one."""
    member = find(name)
    if inspect.isclass(member) and not {"__init__", "__new__"} & vars(member).keys():
        return name
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    text = str(inspect.Signature(parameters)).replace(repr(kd.data.ReadOptions()), "ReadOptions()")
    if inspect.isclass(member) and issubclass(member, BaseEstimator):
        defaults = vars(Settings()).items()
        setting = "|".join(re.escape(f", {key}={value!r}") for key, value in defaults)
        text = re.sub(f"({setting})+(?=,)", ", ...", text)
    return name + re.sub(r"='([^']*)'", r'="\1"', text)


def test_every_public_name_is_listed():
    names = {*exported(kd), *(method for name in INTERNAL_METHODS for method in methods(name))}
    assert names - DOCUMENTED.keys() == set()


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_signature_is_the_sources(name):
    assert DOCUMENTED[name] == entry_for(name)


@pytest.mark.parametrize("name", kd.sklearn.__all__)
def test_the_settings_that_an_estimator_lacks_are_named(name):
    introduction = section(PAGE, "### Estimators").partition("|")[0]
    entry, arguments = DOCUMENTED[f"sklearn.{name}"], getattr(kd.sklearn, name)().get_params()
    named = set(spans(introduction + PYTHON[entry])) - set(re.findall(r"(\w+)=", entry))
    if "it has only" in PYTHON[entry]:
        assert {*spans(PYTHON[entry]), "hidden_units"} == flags.SETTINGS.keys() & arguments.keys()
    else:
        assert named - {"..."} == flags.SETTINGS.keys() - arguments.keys()


def flag_rows(command):
    text = section(PAGE, f"## `keras-dbn {command}`")
    if "[reading files]" in text:
        text += section(PAGE, "## Reading files")
    return {flag.strip("`-"): cells for flag, *cells in table_rows(text)}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_listed_with_its_default(command):
    """A default is written as code. Words may say what a flag that has none comes to."""
    values = COMMANDS[command].flags()
    listed = {name: spans(default) for name, (default, _) in flag_rows(command).items()}
    defaults = {name: values[name].default_as_str for name in values}
    assert listed == {name: [text.strip("'")] if text else [] for name, text in defaults.items()}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_choice_of_a_flag_is_listed(command):
    values = COMMANDS[command].flags()
    for name, (_, meaning) in flag_rows(command).items():
        if choices := re.match("<(.*?)>: ", values[name].help):
            assert set(choices[1].split("|")) <= set(spans(meaning)), name
