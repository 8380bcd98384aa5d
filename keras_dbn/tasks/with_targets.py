"""What classifying and regressing share."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from keras_dbn.columns import is_labelled
from keras_dbn.tasks.task import Fitted, Measures, Sample, Sizes, StackTask
from keras_dbn.training import Rows
from keras_dbn_settings import Settings

FILTER_ROWS = 5000  # The most that a convolutional stack is pretrained on, before fine-tuning.
_MANY_ROWS = 2000
_PRETRAINING: dict[str, dict[str, Any]] = {
    # Without a push towards activity, many ReLU units fall silent for good.
    "likelihood": {"sparsity_target": 0.5},
    "masked_prediction": {
        "pretrain_optimizer": "adam",
        "pretrain_schedule": "linear",
        "weight_decay": 0.0,
    },
}


class Supervised(StackTask):
    """A job with targets. A network's `values` are its outputs before any softmax.

    Attributes:
        has_classes: Whether splits and budgets of labels keep the shares of the targets' values.
        image_optimizer: The optimizer that fine-tunes best on pixels.
    """

    has_classes: ClassVar[bool]
    image_optimizer: ClassVar[str]

    def check_labels(self, y: np.ndarray) -> None:
        """Refuses labels that the job cannot be done on, before any time is spent."""

    def check_test_labels(self, targets: Any, y: np.ndarray) -> None:
        """Refuses test labels that no model of these targets could be measured on."""
        targets.encode(y)

    @abc.abstractmethod
    def fit_targets(self, y: np.ndarray, rows: np.ndarray) -> Any:
        """Returns the encoding of the targets, from some labelled rows."""

    @abc.abstractmethod
    def as_matrix(self, targets: Any, y: np.ndarray) -> np.ndarray:
        """Returns encoded targets as the outputs of a perfect network."""

    @abc.abstractmethod
    def linear(self, targets: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the kernel and the bias that give a linear model's values."""

    @abc.abstractmethod
    def activated(self, values: np.ndarray) -> np.ndarray:
        """Returns a network's outputs for its values."""

    @abc.abstractmethod
    def loss(self, values: np.ndarray, y: np.ndarray) -> float:
        """Returns the mean loss of values on encoded targets."""

    @abc.abstractmethod
    def error(self, targets: Any, answers: np.ndarray, y: np.ndarray) -> float:
        """Returns the measure that a column's importance is a rise in, on encoded targets."""

    @abc.abstractmethod
    def error_title(self, targets: Any) -> str:
        """Returns its name."""

    @abc.abstractmethod
    def trees(self, targets: Any, x: np.ndarray, y: np.ndarray, **options: Any) -> Callable:
        """Fits boosted trees, and returns a function that gives outputs like a network's."""

    @abc.abstractmethod
    def trees_per_round(self, targets: Any) -> int:
        """Returns the number of trees that each round of boosting adds."""

    @abc.abstractmethod
    def _measures(self, targets: Any, answers: np.ndarray, y: np.ndarray) -> Measures: ...

    def _decoded(self, targets: Any, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def hidden_units(self, sizes: Sizes) -> tuple[int, ...]:
        if sizes.members > 1:  # The linear member needs two units for each output.
            return tuple(max(usual, min(2 * sizes.outputs, 512)) for usual in (128, 64))
        is_deep = sizes.is_image_like or sizes.labelled_rows >= _MANY_ROWS
        return (sizes.usual_width,) * (2 if is_deep else 1)

    def defaults(self, settings: Settings, sizes: Sizes) -> dict[str, Any]:
        if settings.convolutions:
            return self._for_filters(settings, sizes)
        if sizes.is_image_like:
            return {
                "sparsity_target": 0.1,
                "weight_decay": 2e-5,
                "finetune_optimizer": self.image_optimizer,
                "finetune_epochs": sizes.epochs(14_000, least=4, most=100),
                "dropout": 0.1,
                "input_dropout": 0.2 if sizes.encoder.width >= 256 else 0.1,
            }
        for_cd = (settings.sampler, settings.gibbs_steps, settings.pretrain_rate)
        wants_cd = any(for_cd) or settings.sample_positive or settings.pretrain_momentum is not None
        objective = settings.pretrain_objective or (
            "likelihood" if wants_cd else "masked_prediction"
        )
        # Pretraining gains little unless it has rows that fine-tuning lacks.
        updates = 300 if sizes.rows > 2 * sizes.labelled_rows else 100
        updates = 1000 if objective == "likelihood" else updates
        can_stop = sizes.validation_rows > 0 and settings.finetune_epochs is None
        finetuning = (
            _for_members(settings, sizes) if sizes.members > 1 else self._alone(sizes, can_stop)
        )
        return {
            "hidden_types": "noisy_relu",
            "pretrain_objective": objective,
            **_PRETRAINING[objective],
            "pretrain_epochs": sizes.epochs(updates, most=20),
            "finetune_optimizer": "adam",
            **finetuning,
            "patience": max(5, finetuning["finetune_epochs"] // 4) if can_stop else 0,
        }

    def _for_filters(self, settings: Settings, sizes: Sizes) -> dict[str, Any]:
        """A rate that is given without its optimizer means what it does for dense layers."""
        sample = dataclasses.replace(sizes, rows=min(sizes.rows, FILTER_ROWS))
        optimizer = self.image_optimizer if settings.finetune_rate else "adam"
        is_adam = (settings.finetune_optimizer or optimizer) == "adam"
        return {
            "hidden_types": "bernoulli" if settings.sampler == "pt" else "noisy_relu",
            "pretrain_optimizer": "sgd" if settings.pretrain_rate else "adam",
            "pretrain_schedule": "linear",
            "pretrain_epochs": sample.epochs(400, most=100),
            "sparsity_target": 0.1,
            "weight_decay": 0.0,
            "finetune_optimizer": optimizer,
            "finetune_rate": 0.005 if is_adam else None,
            "finetune_schedule": "warm_cosine",
            "finetune_decay": 0.05 if is_adam else 0.0,
            "finetune_epochs": sizes.epochs(5000, least=4, most=60),
            "dropout": 0.15,
            # A recording's class should not rest on faint lines, or on its exact loudness.
            "input_dropout": 0.2 if self.has_classes and settings.window else 0.0,
            "input_gain": 0.4 if self.has_classes and settings.window else 0.0,
            # A shift keeps an image's class, but a number that is asked for may be a position.
            "input_shift": int(self.has_classes and not settings.window),
        }

    def _alone(self, sizes: Sizes, can_stop: bool) -> dict[str, Any]:
        """Returns how a table's only network is fine-tuned: with no average, more gently."""
        rows, inputs = sizes.labelled_rows, np.sum(~sizes.encoder.is_ordinal)
        updates = (30_000 if rows >= _MANY_ROWS else 6000) if can_stop else 1000
        epochs = {"finetune_epochs": sizes.epochs(updates, least=10, most=200, labelled=True)}
        if not self.has_classes:  # Dropout would blur a precise relation.
            return epochs | {"finetune_decay": np.clip(600 / rows, 0.05, 1)}
        return epochs | {
            "finetune_decay": 0.05,
            "dropout": 0.3 if rows < _MANY_ROWS else 0.1,
            # With few rows for each of many inputs, no one input should be relied on.
            "input_dropout": 0.1 if inputs >= max(8, rows / 50) else 0.0,
        }

    def notes(self, settings: Settings, is_pretrained: bool) -> list[str]:
        if settings.finetune_epochs:
            return []
        return ["With `finetune_epochs=0` the output layer is untrained: answers are random."]

    def schema(self, fitted: Fitted) -> dict[str, Any]:
        return {"targets": fitted.targets.get_config()}

    def measures(self, fitted: Fitted, sample: Sample) -> Measures:
        if not (has_label := is_labelled(sample.y)).any():
            return {}
        answers = sample.outputs[self.answer][has_label]
        return self._measures(fitted.targets, answers, sample.y[has_label])

    def fit_linear(self, targets: Any, x: np.ndarray, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Returns `linear` for rows with gaps, and spends no time on columns of zeros."""
        x = np.nan_to_num(x)
        is_used = x.any(axis=0) | (np.arange(x.shape[1]) == 0)
        found, bias = self.linear(targets, x[:, is_used], y)
        kernel = np.zeros((x.shape[1], len(bias)), np.float32)
        kernel[is_used] = found
        return kernel, bias

    def simple_outputs(
        self, targets: Any, x: np.ndarray, y: np.ndarray, rows: Rows
    ) -> dict[str, np.ndarray]:
        """Fits a constant and a linear model to `x` and `y`, and gives their outputs on `rows`."""
        kernel, bias = self.fit_linear(targets, x, y)
        chunks = (np.nan_to_num(chunk).reshape(len(chunk), -1) for chunk in rows.chunks())
        return {
            "trivial": np.tile(self.as_matrix(targets, y).mean(axis=0), (len(rows), 1)),
            "linear": self.activated(np.concatenate([chunk @ kernel + bias for chunk in chunks])),
        }

    def baselines(self, fitted: Fitted, x: np.ndarray, y: Any, test: Sample) -> dict[str, Measures]:
        outputs = self.simple_outputs(fitted.targets, x, y, test.visible)
        # Balanced, a constant would have no answer to prefer.
        tests = {"trivial": dataclasses.replace(test, class_weights=None), "linear": test}
        return {name: self.measures_of(outputs[name], fitted, tests[name]) for name in outputs}

    def measures_of(self, outputs: np.ndarray, fitted: Fitted, test: Sample) -> Measures:
        """Measures outputs that are encoded, and not yet balanced."""
        if test.class_weights is not None:
            odds = outputs * test.class_weights
            outputs = odds / odds.sum(axis=1, keepdims=True)
        answers = {self.answer: self._decoded(fitted.targets, outputs)}
        return self.measures(fitted, dataclasses.replace(test, outputs=answers))


def _for_members(settings: Settings, sizes: Sizes) -> dict[str, Any]:
    """Returns how they are fine-tuned, but for the weight decay, which has its trial."""
    batches = max(1, sizes.labelled_rows // sizes.batch_size)
    return {
        "finetune_epochs": max(10, round(np.clip(40 * batches, 500, 1800) / batches)),
        "finetune_rate": None if settings.finetune_optimizer == "sgd" else 0.015,
    }
