"""The network and training loop behind DeepSurv, DeepHit and DNNSurv.

Every random number comes from the network's own generator, never from torch's global one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.thread_limits import ThreadLimit
from sssuperpca._utils.types import Floats, Indices

BATCH_SIZE = 256
EARLY_STOPPING_EPOCHS = 20

Loss = Callable[[Tensor, Tensor], Tensor]
"""From the network's output for some rows, and their row numbers, to their mean loss."""

_torch_limit = ThreadLimit(torch.get_num_threads, torch.set_num_threads, "thread_and_default")


def convert_to_tensor(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))


@dataclass(frozen=True)
class NetworkParameters:
    """One point of the random search."""

    n_layers: int
    width: int
    dropout: float
    learning_rate: float
    weight_decay: float
    seed: int

    @classmethod
    def draw_random(cls, rng: np.random.Generator) -> NetworkParameters:
        return cls(
            n_layers=int(rng.integers(1, 4)),
            width=int(rng.choice([16, 32, 64])),
            dropout=float(rng.uniform(0, 0.5)),
            learning_rate=float(10 ** rng.uniform(-3, -1.5)),
            weight_decay=float(10 ** rng.uniform(-5, -1)),
            seed=int(rng.integers(2**31)),
        )


@dataclass(frozen=True, eq=False)
class Head:
    """A model's output at the start of training, one value per interval, and its loss.

    If `is_interval_coded`, the network has one output, and the interval is a one-hot input.
    """

    start: Floats
    loss: Loss
    is_interval_coded: bool = False


class Network:
    """A perceptron with ReLU units, which starts out predicting about the same for everyone."""

    def __init__(self, n_inputs: int, head: Head, settings: NetworkParameters) -> None:
        rng = np.random.default_rng(settings.seed)
        n_outputs = len(head.start)
        sizes = [
            n_inputs,
            *[settings.width] * settings.n_layers,
            1 if head.is_interval_coded else n_outputs,
        ]
        weights = [rng.uniform(-1, 1, shape) / np.sqrt(shape[0]) for shape in pairwise(sizes)]
        # He's scale, between hidden layers, keeps the signal from fading with depth.
        weights[1:-1] = [np.sqrt(6) * weight for weight in weights[1:-1]]
        # A small first layer lets what is learned outweigh the random start.
        weights[0] *= 0.1
        biases = [*(np.zeros(size) for size in sizes[1:-1]), head.start]
        if head.is_interval_coded:
            # The weights of a one-hot code are a bias for each interval.
            biases[0] = rng.normal(0, 0.1, (n_outputs, settings.width))
        self.weights = [convert_to_tensor(weight).requires_grad_() for weight in weights]
        self.biases = [convert_to_tensor(bias).requires_grad_() for bias in biases]
        self.is_interval_coded = head.is_interval_coded
        self.settings = settings

    def __call__(self, x: Tensor, dropout_rng: np.random.Generator | None = None) -> Tensor:
        x = x[:, None] if self.is_interval_coded else x
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = torch.relu(x @ weight + bias)
            if dropout_rng is not None:
                kept = dropout_rng.random(x.shape, np.float32) >= self.settings.dropout
                x = x * convert_to_tensor(kept / np.float32(1 - self.settings.dropout))
        return (x @ self.weights[-1]).flatten(1) + self.biases[-1]

    def predict(self, Z: Floats) -> Floats:
        with _torch_limit.hold(), torch.no_grad():
            parts = [self(part).numpy() for part in torch.split(convert_to_tensor(Z), BATCH_SIZE)]
        return np.concatenate(parts, dtype=np.float64)


def train_network(
    x: Tensor,
    head: Head,
    settings: NetworkParameters,
    training_rows: Indices,
    validation_rows: Indices,
    max_epochs: int,
) -> tuple[float, Network]:
    """Run Adam on `training_rows`; return the lowest loss on `validation_rows`, and its network."""
    network = Network(x.shape[1], head, settings)
    rng = np.random.default_rng([settings.seed, 1])
    parameters = [*network.weights, *network.biases]
    groups: list[dict[str, Any]] = [
        {"params": network.weights, "weight_decay": settings.weight_decay},
        {"params": network.biases},
    ]
    best_loss = np.inf
    best_epoch = 0
    best = [p.detach().clone() for p in parameters]
    with _torch_limit.hold(), torch.enable_grad():
        optimizer = torch.optim.Adam(groups, settings.learning_rate, fused=True)
        for epoch in range(max_epochs):
            for rows in _split_batches(rng.permutation(training_rows)):
                check_cancelled()
                optimizer.zero_grad()
                torch.autograd.backward(head.loss(network(x[rows], rng), rows))
                optimizer.step()
            with torch.no_grad():
                loss = np.mean(
                    [
                        head.loss(network(x[rows]), rows).item()
                        for rows in _split_batches(validation_rows)
                    ]
                )
            if loss < best_loss:
                best_loss = float(loss)
                best_epoch = epoch
                best = [parameter.detach().clone() for parameter in parameters]
            elif epoch - best_epoch >= EARLY_STOPPING_EPOCHS:
                break
    weight_count = len(network.weights)
    network.weights = best[:weight_count]
    network.biases = best[weight_count:]
    return best_loss, network


def _split_batches(rows: Indices) -> tuple[Tensor, ...]:
    return torch.from_numpy(rows).tensor_split(-(-len(rows) // BATCH_SIZE))
