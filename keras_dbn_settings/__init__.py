"""The settings of a training run: the command line's flags and the estimators' arguments.

They stand apart from `keras_dbn`, whose import loads TensorFlow, so that `--help` and flag errors
are instant.
"""

# ruff: noqa: RUF009 (`_setting` and `_choice` return dataclass fields)

import dataclasses
import inspect
import math
import numbers
from typing import Any


@dataclasses.dataclass(frozen=True)
class Rule:
    """What a setting means and may be. The limits `above` and `below` are open."""

    help: str
    kind: type
    choices: tuple[str, ...] = ()
    least: float = 0
    above: float = -math.inf
    below: float = math.inf
    is_list: bool = False

    def checked(self, name: str, value: Any) -> Any:
        """Returns the value in its plain form, or raises a ValueError that says what it may be."""
        if not self.is_list:
            return self._checked_item(name, value)
        items = list(value) if hasattr(value, "__len__") and not isinstance(value, str) else [value]
        if not items and self.kind is not str:
            raise ValueError(f"`{name}` needs at least one value.")
        return tuple(self._checked_item(name, item) for item in items)

    def _checked_item(self, name: str, value: Any) -> Any:
        if self.choices:
            fits, wanted = value in self.choices, f"one of {', '.join(self.choices)}"
        elif self.kind is bool:
            fits, wanted = value in (True, False), "true or false"
        elif self.kind is str:
            fits, wanted = True, ""
        else:
            fits = isinstance(value, numbers.Integral if self.kind is int else numbers.Real)
            fits = fits and self.least <= value and self.above < value < self.below
            wanted = "a whole number" if self.kind is int else "a number"
            if self.least > -math.inf:
                wanted += f" above {self.above:g}" if self.above >= 0 else f" from {self.least:g}"
            wanted += f" and below {self.below:g}" if self.below < math.inf else ""
        if not fits:
            raise ValueError(f"`{name}` must be {wanted}, not {value!r}.")
        return self.kind(value)


def _setting(help: str, kind: type, default: Any = None, **limits: Any) -> Any:
    return dataclasses.field(default=default, metadata={"rule": Rule(help, kind, **limits)})


def _choice(help: str, *choices: str, default: Any = None, is_list: bool = False) -> Any:
    return _setting(help, str, default, choices=choices, is_list=is_list)


ONLY_FOR_CLASSIFIERS = frozenset(
    {"output_activation", "label_smoothing", "margin", "spread_labels", "class_weight"}
    | {"generative_weight", "discriminative_weight"}
)
BY_LAYER = ("hidden_types", "pretrain_epochs", "pretrain_rate")  # Convolutional layers first.
DISTORTIONS = ("input_shift", "input_gain")
_FIGURE_FORMATS = ("png", "pdf", "svg")
_OPTIMIZERS = ("sgd", "adam")
_SCHEDULES = ("constant", "linear", "cosine", "warm_cosine")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Seeded:
    """What every stage follows."""

    seed: int = _setting("Fixes the splits, the weights and all noise.", int, 0, below=2**32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Windowing:
    """How recordings become rows."""

    window: Any = _setting("Cut recordings into rows of this many samples.", int, least=2)
    hop: Any = _setting("The samples from the start of one window to the next.", int, least=1)
    variable: Any = _setting(
        "Names or patterns, such as *DE_time, that pick a recording's signals.",
        str,
        (),
        is_list=True,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoding:
    """How values become visible units."""

    visible_units: Any = _choice("The unit type for all numbers.", "bernoulli", "gaussian")
    binarize: bool = _setting("Draw each input as 0 or 1, afresh in each batch.", bool, False)
    ignore_columns: Any = _setting("Columns to leave out.", str, (), is_list=True)
    categorical_columns: Any = _setting("Columns that hold categories.", str, (), is_list=True)
    numeric_columns: Any = _setting("Columns to keep as numbers, not ids.", str, (), is_list=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Splitting(Windowing, Encoding, Seeded):
    """Which rows are held out, and which keep their labels."""

    split: str = _choice(
        "How rows are held out. auto stratifies, or takes the latest rows of a table that is "
        "sorted by time.",
        *("auto", "random", "ordered"),
        default="auto",
    )
    group_column: Any = _setting("A column whose groups never straddle a split.", str)
    test_fraction: Any = _setting(
        "The share held out for testing where there is no test set: 0.2, or 0.25 of each user's "
        "ratings.",
        float,
        below=1,
    )
    validation_rows: Any = _setting("The number of training rows held out for validation.", int)
    labeled_rows: Any = _setting(
        "Fine-tune on this many labels; pretrain on all rows.", int, least=2
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Network(Seeded):
    """What pretraining and fine-tuning share."""

    network: str = _choice(
        "A deep belief network, a deep Boltzmann machine, a DBN that is fine-tuned by the up-down "
        "algorithm, or a classification RBM.",
        *("dbn", "dbm", "up_down", "classification_rbm"),
        default="dbn",
    )
    hidden_units: Any = _setting(
        "The dense layers' widths, such as 500,200,50.", int, least=1, is_list=True
    )
    filters: Any = _setting(
        "The filters of each convolutional layer under them, such as 16,32; 0 for none.",
        int,
        is_list=True,
    )
    kernel_size: Any = _setting("A filter's side, by layer.", int, least=1, is_list=True)
    strides: Any = _setting(
        "The step between a filter's positions, by layer.", int, least=1, is_list=True
    )
    pool_size: Any = _setting("A pooled block's side, by layer.", int, least=1, is_list=True)
    hidden_types: Any = _choice(
        "The hidden unit type, by layer.", "bernoulli", "noisy_relu", "gaussian", is_list=True
    )
    initial_weights: str = _choice(
        "How RBMs start: small random weights and fitted visible biases, or all zeros.",
        *("random", "zeros"),
        default="random",
    )
    batch_size: Any = _setting("Rows in each update.", int, least=1)
    precision: str = _choice(
        "The type of the matrix products in training. Weights stay float32.",
        *("float32", "mixed_bfloat16"),
        default="float32",
    )

    @property
    def convolutions(self) -> tuple[int, ...]:
        """The filters of each convolutional layer. A dense stack has none."""
        return () if self.filters in (None, (0,)) else self.filters


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pretraining(Network):
    """How the RBMs learn."""

    pretrain_epochs: Any = _setting("Epochs, by layer. 0 trains from scratch.", int, is_list=True)
    pretrain_objective: Any = _choice("What the RBMs minimise.", "likelihood", "masked_prediction")
    pretrain_optimizer: Any = _choice("The RBMs' optimizer.", *_OPTIMIZERS)
    pretrain_rate: Any = _setting("The learning rate, by layer.", float, above=0, is_list=True)
    pretrain_momentum: Any = _setting("SGD's momentum in pretraining: 0.9.", float, below=1)
    pretrain_schedule: Any = _choice("How the pretraining rate falls to 0.", *_SCHEDULES)
    weight_decay: Any = _setting(
        "This times a weight is added to its gradient in pretraining.", float
    )
    sparsity_target: Any = _setting(
        "Hidden units' wanted mean activity; 0 for none.", float, below=1
    )
    sampler: Any = _choice(
        "Contrastive divergence, persistent CD or parallel tempering.", "cd", "pcd", "pt"
    )
    gibbs_steps: Any = _setting("Gibbs sweeps in each update: the k of CD-k.", int, least=1)
    num_chains: int = _setting("Chains, for pcd, pt and a dbm.", int, 100, least=1)
    num_temperatures: int = _setting("Temperatures, for pt.", int, 10, least=2)
    sample_positive: bool = _setting(
        "Use sampled hidden states in CD's positive phase.", bool, False
    )
    centered: bool = _setting("With sgd, follow the centred gradient.", bool, True)
    joint_epochs: Any = _setting("Epochs in which a dbm's layers learn together.", int)
    joint_rate: Any = _setting("The learning rate in those epochs.", float, above=0)
    joint_steps: Any = _setting(
        "Gibbs sweeps in each update of those epochs, or of up_down's fine-tuning.", int, least=1
    )
    mean_field_steps: Any = _setting("Sweeps up a dbm's layers in inference.", int, least=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Finetuning(Network):
    """How the stack is trained on as a network."""

    members: Any = _setting(
        "Networks that are averaged, on tables: 5. Each leaves out its own fold.", int, least=1
    )
    class_weight: Any = _choice(
        "balanced answers as if all classes were equally common.", "balanced", "none"
    )
    finetune_epochs: Any = _setting("Epochs of fine-tuning.", int)
    finetune_optimizer: Any = _choice("The optimizer in fine-tuning.", *_OPTIMIZERS)
    finetune_rate: Any = _setting("The learning rate in fine-tuning.", float, above=0)
    finetune_momentum: float = _setting("SGD's momentum in fine-tuning.", float, 0.9, below=1)
    finetune_schedule: Any = _choice("How the fine-tuning rate falls to 0.", *_SCHEDULES)
    finetune_decay: Any = _setting("Weights shrink by this times the rate in each update.", float)
    dropout: Any = _setting("The dropout rate of hidden units.", float, below=1)
    input_dropout: Any = _setting("The dropout rate of inputs.", float, below=1)
    input_noise: float = _setting(
        "The standard deviation of Gaussian noise on the encoded inputs.", float, 0.0, below=1
    )
    input_shift: Any = _setting(
        "Move each training image or signal by up to this many positions.", int
    )
    input_gain: Any = _setting(
        "Multiply each of their channels by a factor whose logarithm is within this of 0.", float
    )
    output_activation: str = _choice(
        "A classifier's outputs.", "softmax", "sigmoid", default="softmax"
    )
    loss: Any = _choice(
        "The loss of a classifier or autoencoder.", "cross_entropy", "squared_error"
    )
    label_smoothing: float = _setting(
        "The share of each label that is spread over all classes.", float, 0.0, below=1
    )
    margin: float = _setting(
        "The distance, in encoded inputs, that rows should keep from a class boundary.", float, 0.0
    )
    generative_weight: Any = _setting(
        "How much a classification_rbm's loss counts the likelihood of inputs and label.", float
    )
    discriminative_weight: Any = _setting(
        "How much up_down's top RBM also learns to predict the label. The paper has 0.", float
    )
    patience: Any = _setting(
        "Stop after this many epochs with no gain in validation; 0: never.", int
    )
    spread_labels: bool = _setting(
        "With few labels, also train on labels spread to similar rows, where that tests better.",
        bool,
        True,
    )
    compare_scratch: bool = _setting(
        "Also train the same network, and a ReLU network, without pretraining.", bool, False
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Anomalies:
    """An unsupervised model's alarm and likelihood."""

    false_alarm_rate: float = _setting(
        "The share of normal rows that is_anomaly may flag.", float, 0.05, above=0, below=1
    )
    likelihood_steps: int = _setting("Temperatures in the likelihood's AIS; 0 skips it.", int, 3000)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recommending:
    """What a recommender predicts and serves."""

    like_threshold: Any = _setting(
        "Model like or dislike, where a like is this rating or more.", float, least=-math.inf
    )
    top: int = _setting("The length of the exported recommender's lists.", int, 10, least=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Forecasting:
    """What a forecaster looks at, and how far it reaches."""

    horizon: Any = _setting("Steps to forecast; it implies that task.", int, least=1, below=2001)
    lags: Any = _setting("Steps of history that a forecast uses.", int, least=1, below=2001)
    time_column: Any = _setting("The column, or columns, of a series' time.", str, (), is_list=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reporting:
    """The evidence that a run gives besides its model."""

    folds: Any = _setting(
        "Also cross-validate the whole pipeline in this many folds, without the test rows.",
        int,
        least=2,
    )
    figure_format: str = _choice("The type of the figures' files.", *_FIGURE_FORMATS, default="png")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(Reporting, Forecasting, Recommending, Anomalies, Finetuning, Pretraining, Splitting):
    """All the groups as one flat record. A function names only the group that it needs.

    None means "choose it from the data". A list by layer may give one value for all layers.
    """

    task: Any = _choice(
        "What to learn. By default it follows from the labels.",
        *("classify", "regress", "autoencode", "unsupervised", "recommend", "forecast"),
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None:
                value = field.metadata["rule"].checked(field.name, value)
            object.__setattr__(self, field.name, field.default if value is None else value)
        if self.sample_positive and self.sampler not in (None, "cd"):
            raise ValueError("`sample_positive` needs `sampler='cd'`.")
        if 0 in self.convolutions:
            raise ValueError("`filters` must be a single 0, or at least 1 for each layer.")
        is_plain_cd = self.sampler in (None, "cd") and self.gibbs_steps in (None, 1)
        if self.pretrain_objective == "masked_prediction" and (
            self.sample_positive or not is_plain_cd
        ):
            raise ValueError(
                "Masked prediction draws no samples, so drop `sampler`, `gibbs_steps` and "
                "`sample_positive`, or give `pretrain_objective='likelihood'`."
            )
        is_softmax_entropy = self.output_activation == "softmax" and self.loss != "squared_error"
        for name in "label_smoothing", "margin":
            if getattr(self, name) and not is_softmax_entropy:
                raise ValueError(f"`{name}` needs softmax outputs and `loss='cross_entropy'`.")

    def with_defaults(self, **defaults: Any) -> "Settings":
        """Returns these settings with each None replaced by its entry in `defaults`."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)


def names_in(*groups: type) -> frozenset[str]:
    """Returns the settings that these groups declare themselves."""
    return frozenset(name for group in groups for name in inspect.get_annotations(group))


ALL_SETTINGS = frozenset(field.name for field in dataclasses.fields(Settings))
