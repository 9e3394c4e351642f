"""Where a set of pictures lies among the descriptor's features."""

from dataclasses import dataclass

import torch
from torch import Tensor

PACKED_AXES = 40


@dataclass(frozen=True)
class Gaussian:
    """A Gaussian. It stands in for pictures that cannot be shipped."""

    mean: Tensor
    covariance: Tensor

    @classmethod
    def around(cls, features: Tensor) -> "Gaussian":
        return cls(features.double().mean(0), features.double().T.cov())

    @classmethod
    def unpack(cls, rows: Tensor) -> "Gaussian":
        mean, rest, axes = rows[0].double(), rows[1].double(), rows[2:].double()
        return cls(mean, axes.T @ axes + torch.diag(rest**2))

    def pack(self) -> Tensor:
        """The mean, each feature's spread off the main axes, then those axes: a seventh of the size."""
        spread = self.variance.sqrt()
        strengths, directions = torch.linalg.eigh(self.covariance / spread.outer(spread))
        axes = (directions * strengths.clamp(min=0).sqrt()).T * spread
        return torch.vstack([self.mean, axes[:-PACKED_AXES].norm(dim=0), axes[-PACKED_AXES:]])

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """[count, feature]."""
        noise = torch.randn(count, len(self.mean), generator=generator, dtype=torch.double)
        root: Tensor = torch.linalg.cholesky(self.shrunk(1e-3))
        return (self.mean + noise @ root.T).float()

    @property
    def variance(self) -> Tensor:
        """With a floor, as some features are always 0 in one cloud."""
        return self.covariance.diag() + 0.1 * self.covariance.diag().mean()

    def shrunk(self, shrinkage: float) -> Tensor:
        """The covariance, widened so that nothing rests on a direction in which a few images happen to agree."""
        return self.covariance + shrinkage * torch.diag(self.variance)
