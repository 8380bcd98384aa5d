"""The RBM training jobs that `rbm_speed.py` times, and how each package runs one."""

import dataclasses
import re
from collections.abc import Callable

import numpy as np

Fit = Callable[[], object]
GROUP = 5  # Units in a categorical variable.


@dataclasses.dataclass(frozen=True)
class Case:
    """Written as ROWS:INPUTSxHIDDEN@BATCH,SAMPLER-STEPS, and then any options after commas.

    The options are gaussian, categorical or mixed inputs; relu hidden units; gaps; and bfloat16.
    """

    rows: int
    inputs: int
    hidden: int
    batch: int
    steps: int = 1
    options: frozenset[str] = frozenset()
    epochs: int = 1

    @classmethod
    def parse(cls, text: str) -> "Case":
        """Gives the case three epochs, or as many as make a call of a tenth of a second."""
        rows, inputs, hidden, batch, steps = map(int, re.findall(r"\d+", text)[:5])
        work = rows * (inputs * hidden * (3 + 2 * steps) + 5e6 / batch)
        options = frozenset(re.split("[,-]", text))
        return cls(rows, inputs, hidden, batch, steps, options, max(3, round(1e10 / work)))

    @property
    def real_inputs(self) -> int:
        if "mixed" in self.options:
            return self.inputs - self.inputs // 2 // GROUP * GROUP
        return self.inputs * ("gaussian" in self.options)

    def data(self) -> np.ndarray:
        """Returns noisy copies of twenty rows, with no gaps."""
        generator = np.random.default_rng(0)
        x = generator.standard_normal((self.rows, self.inputs), "float32") * 0.5
        x += generator.standard_normal((20, self.inputs), "float32")[np.arange(self.rows) % 20]
        if self.options & {"categorical", "mixed"}:
            winners = x[:, self.real_inputs :].reshape(self.rows, -1, GROUP).argmax(axis=2)
            x[:, self.real_inputs :] = np.eye(GROUP, dtype="float32")[winners].reshape(len(x), -1)
        elif not self.real_inputs:
            x = (x > 1).astype("float32")
        return x


def ours(case: Case, x: np.ndarray) -> Fit:
    import keras_dbn as kd

    kinds, real = kd.unit_types, case.real_inputs
    visible = kinds.Gaussian(learn_scale=True) if real else None
    if case.options & {"categorical", "mixed"}:
        groups = kinds.Categorical([GROUP] * ((case.inputs - real) // GROUP))
        visible = kinds.Mixed([(visible, real), (groups, case.inputs - real)]) if real else groups
    if "gaps" in case.options:
        x = np.where(np.random.default_rng(1).random(x.shape) < 0.05, np.nan, x)
    sampler = kd.samplers.ContrastiveDivergence(case.steps)
    if "pcd" in case.options:
        sampler = kd.samplers.PersistentCD(case.steps, num_chains=case.batch)
    rbm = kd.RBMLayer(
        case.hidden,
        visible=visible,
        hidden=kinds.NoisyReLU() if "relu" in case.options else None,
        sampler=sampler,
        dtype="mixed_bfloat16" if "bfloat16" in case.options else None,
        seed=0,
    )
    model = kd.RBMModel(rbm)
    model.compile()
    return lambda: model.fit(x, epochs=case.epochs, batch_size=case.batch, verbose=0)


def scikit_learn(case: Case, x: np.ndarray) -> Fit | None:
    """It has only PCD-1 and binary units, and stands in for CD-1, which has the same products."""
    if case.steps > 1 or case.options & {"gaussian", "categorical", "mixed", "relu"}:
        return None
    from sklearn.neural_network import BernoulliRBM

    rbm = BernoulliRBM(case.hidden, learning_rate=0.05, batch_size=case.batch, n_iter=case.epochs)
    return lambda: rbm.fit(x)


def rbms(case: Case, x: np.ndarray) -> Fit | None:
    """Runs its update alone, because its own loop also writes to a file in every step."""
    if case.options & {"gaussian", "mixed", "relu"}:
        return None
    import types

    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.potts_bernoulli.classes import PBRBM
    from rbms.training.pcd import fit_batch_pcd

    rows, kind = torch.from_numpy(x), BBRBM
    if "categorical" in case.options:
        rows, kind = rows.reshape(len(x), -1, GROUP).argmax(dim=2).float(), PBRBM
    rbm = kind.init_parameters(case.hidden, types.SimpleNamespace(data=rows), "cpu", torch.float32)
    for weight in rbm.parameters():
        weight.grad = torch.zeros_like(weight)
    optimizer = torch.optim.SGD(rbm.parameters(), lr=0.01, maximize=True)

    @torch.no_grad()
    def fit() -> None:
        chains = rbm.init_chains(case.batch)
        for _ in range(case.epochs):
            for batch in torch.randperm(len(rows)).split(case.batch):
                data = rows[batch], torch.ones(len(batch))
                chains, _ = fit_batch_pcd(data, chains, rbm, case.steps, beta=1.0)
                optimizer.step()

    return fit


def learnergy(case: Case, x: np.ndarray) -> Fit | None:
    """Its Gaussian units stand in for mixed ones. Its ReLU units draw no noise."""
    if "categorical" in case.options:
        return None
    import torch
    from learnergy.models import bernoulli, gaussian

    kind, options = bernoulli.RBM, {}
    if case.real_inputs or "relu" in case.options:
        kind = gaussian.GaussianReluRBM if "relu" in case.options else gaussian.GaussianRBM
        options = {"normalize": False}
    rbm = kind(case.inputs, case.hidden, case.steps, learning_rate=1e-4, momentum=0.9, **options)
    dataset = torch.utils.data.TensorDataset(torch.from_numpy(x), torch.zeros(len(x)))
    return lambda: rbm.fit(dataset, batch_size=case.batch, epochs=case.epochs)


def products(case: Case, x: np.ndarray) -> Fit:
    """Returns each step's matrix products in NumPy, in float32, and nothing else."""
    rows, kernel = x[: case.batch], np.ones((case.inputs, case.hidden), "float32")
    both, fields = np.tile(rows, (2, 1)), np.ones((2 * case.batch, case.hidden), "float32")

    def multiply() -> None:
        for _ in range(case.epochs * case.rows // case.batch):
            _ = rows @ kernel, both.T @ fields
            for _ in range(case.steps):
                _ = fields[: case.batch] @ kernel.T, rows @ kernel

    return multiply


PEERS = {"sklearn": scikit_learn, "rbms": rbms, "learnergy": learnergy}
