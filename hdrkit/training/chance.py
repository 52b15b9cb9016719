"""Distributions as values, so that a renderer's ranges can be named in one place. Call one to draw from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Between:
    low: float
    high: float

    def __call__(self, rng: np.random.Generator) -> float:
        return float(rng.uniform(self.low, self.high))


@dataclass(frozen=True)
class Normal:
    mean: float
    deviation: float

    def __call__(self, rng: np.random.Generator) -> float:
        return float(rng.normal(self.mean, self.deviation))


@dataclass(frozen=True)
class Among:
    """Numbers or other distributions, each with its probability."""

    options: Mapping[float | Callable[[np.random.Generator], float], float]

    def __call__(self, rng: np.random.Generator) -> float:
        option = list(self.options)[rng.choice(len(self.options), p=list(self.options.values()))]
        return option(rng) if callable(option) else option


def happens(probability: float, rng: np.random.Generator) -> bool:
    return rng.random() < probability
