"""The hyperparameters of the kernel. `fitting` estimates them."""

from typing import NamedTuple


class KernelHyperparameters(NamedTuple):
    """The weight of each term of `kernel`, in units of the residual variance."""

    person_bias: float = 0.15
    car_bias: float = 0.1
    popularity: float = 0.01
    residual_covariance: float = 0.45
    cooccurrence: float = 0.55
    tags: float = 0.15
    noise: float = 0.5
    diagonal_correction: float = 0.05

    @property
    def feature_weights(self) -> list[float]:
        """The weights of the linear terms, in the order of `CovarianceKernel.compute_features`."""
        return [self.person_bias, self.car_bias, self.popularity]


DEFAULT_HYPERPARAMETERS = KernelHyperparameters()
