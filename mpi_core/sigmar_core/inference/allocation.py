"""The best use of a fixed observing budget."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from sigmar_core.arrays import Array

_LEAST_SHARE = 1e-3  # a band keeps this much, so that the foregrounds can always be told apart


def best_design(
    sigma_r: Callable[[Array, float], float], shares: Array, f_sky: float, f_sky_range: tuple[float, float]
) -> tuple[Array, float]:
    """The bands' shares of the effort, and the area, that minimize `sigma_r(shares, f_sky)`."""

    def design(x: Array) -> tuple[Array, float]:
        return x[:-1] ** 2 / np.sum(x[:-1] ** 2), float(np.exp(x[-1]))

    bounds = [*[(np.sqrt(_LEAST_SHARE), 1)] * len(shares), tuple(np.log(f_sky_range))]
    start = np.clip([*np.sqrt(shares), np.log(f_sky)], *np.transpose(bounds))
    # The step is wide enough to pass over the tolerance of the delensing iteration.
    options = {"eps": 1e-3, "ftol": 1e-6, "maxiter": 100}
    return design(
        optimize.minimize(lambda x: np.log(sigma_r(*design(x))), start, bounds=bounds, options=options).x
    )
