"""The bandpower likelihood of r, with the other amplitudes marginalized (Alonso Eqs. 18–19).

It is Gaussian and linear, and so solved exactly, unless some bins have few modes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sigmar_core.arrays import Array

_FEW_MODES = 30
_GRID_POINTS = 241


@dataclass(frozen=True)
class Fit:
    amplitudes: Array  # (template,), r first
    errors: Array  # (template, template)
    chi2: float
    dof: int
    r_weights: Array  # (bin,): adding ΔB to the bandpowers adds r_weights·ΔB to r

    @property
    def r_hat(self) -> float:
        return float(self.amplitudes[0])

    @property
    def sigma_r(self) -> float:
        return float(np.sqrt(self.errors[0, 0]))


def fit_amplitudes(bandpowers: Array, covariance: Array, templates: Array) -> Fit:
    """Fit templates (template, bin) with flat priors."""
    scale = np.sqrt(np.diag(covariance))  # a wide beam makes the bins' errors differ by many orders
    precision = np.linalg.inv(covariance / np.outer(scale, scale)) / np.outer(scale, scale)
    errors = np.linalg.inv(templates @ precision @ templates.T)
    weights = errors @ templates @ precision
    residual = bandpowers - weights @ bandpowers @ templates
    chi2, dof = float(residual @ precision @ residual), len(bandpowers) - len(templates)
    return Fit(weights @ bandpowers, errors, chi2, dof, weights[0])


def _modes(covariance: Array, total: Array) -> Array:
    correlation = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    return 2 * total**2 / (np.diag(covariance) * np.maximum(correlation.sum(axis=1), 0.2))


def skewed_bins(covariance: Array, total: Array) -> Array:
    """The lowest bins, as long as they have too few modes to be Gaussian."""
    return np.logical_and.accumulate(_modes(covariance, total) < _FEW_MODES)


class FewModes:
    """Bins with few modes scatter like χ² variables, by an amount that grows with their signal.

    `total` is the power whose square each bin's variance follows, near the `fiducial` amplitudes. The
    `skewed` bins count as independent, each with the modes that it does not share with others.
    """

    def __init__(
        self,
        bandpowers: Array,
        covariance: Array,
        templates: Array,
        fiducial: Array,
        total: Array,
        skewed: Array,
    ) -> None:
        modes, few, rest = _modes(covariance, total), skewed, ~skewed
        self._modes, self._offset = modes[few], (total - fiducial @ templates)[few]
        # A cross-spectrum can fall lower than a χ² variable, which would make the likelihood unbounded.
        measured = np.maximum(bandpowers[few] + self._offset, 0.05 * self._offset)
        self._few, self._rest = (measured, templates[:, few]), (bandpowers[rest], templates[:, rest])
        self._precision, self._fiducial = np.linalg.inv(covariance[np.ix_(rest, rest)]), fiducial
        self._lowest = -0.8 * np.min(self._offset / templates[0, few], initial=np.inf)

    def _log_like(self, values: Array) -> Array:
        """Of amplitudes (…, template)."""
        (few, on_few), (rest, on_rest) = self._few, self._rest
        level, misfit = values @ on_few + self._offset, rest - values @ on_rest
        allowed, level = np.all(level > 0, axis=-1), np.where(level > 0, level, 1)
        chi2 = (
            np.sum(misfit @ self._precision * misfit, axis=-1) + (few / level + np.log(level)) @ self._modes
        )
        return np.where(allowed, -chi2 / 2, -np.inf)

    def _profile(self, r: Array) -> Array:
        """ln L at each r, with the other amplitudes at their best values by Fisher scoring."""
        (few, on_few), (rest, on_rest) = self._few, self._rest
        values, others = (
            np.column_stack([r, np.tile(self._fiducial[1:], (len(r), 1))]),
            on_rest[1:] @ self._precision,
        )
        for _ in range(20 * (len(on_few) > 1)):
            level = values @ on_few + self._offset
            weights = self._modes / (2 * level**2)
            score = (rest - values @ on_rest) @ others.T + (weights * (few - level)) @ on_few[1:].T
            information = others @ on_rest[1:].T + (on_few[1:] * weights[:, None]) @ on_few[1:].T
            step = np.pad(np.linalg.solve(information, score[..., None])[..., 0], ((0, 0), (1, 0)))
            trials = values + np.array([0, 0.05, 0.2, 0.5, 1, 2])[:, None, None] * step
            values = trials[self._log_like(trials).argmax(axis=0), np.arange(len(r))]
        return self._log_like(values)

    def curve(self, guess: Fit) -> tuple[Array, Array]:
        """A grid of r that covers the likelihood, and ln L on it."""
        lowest, reach = max(self._lowest, guess.r_hat - 30 * guess.sigma_r), guess.r_hat + 8 * guess.sigma_r
        lowest, reach = min(lowest, 0.0), max(reach, 8 * guess.sigma_r)
        for _ in range(12):
            grid = lowest + (reach - lowest) * np.linspace(0, 1, _GRID_POINTS) ** 2
            log_like = self._profile(grid)
            if log_like[-1] < log_like.max() - 10:
                break
            reach *= 2
        return grid, log_like - log_like.max()


def gaussian_curve(fit: Fit) -> tuple[Array, Array]:
    """A grid of r that reaches zero, and ln L on it."""
    grid = np.linspace(min(fit.r_hat - 8 * fit.sigma_r, 0), max(fit.r_hat, 0) + 8 * fit.sigma_r, _GRID_POINTS)
    return grid, -(((grid - fit.r_hat) / fit.sigma_r) ** 2) / 2


def upper_limit(r_hat: float, sigma_r: float, level: float = 0.95) -> float:
    """The limit below which lies `level` of a Gaussian posterior cut off at r = 0."""
    log_tail = np.log1p(-level) + special.log_ndtr(r_hat / sigma_r)
    return float(r_hat - sigma_r * special.ndtri_exp(log_tail))


def pte(chi2: float, dof: float) -> float | None:
    """The probability to exceed `chi2`, or None when there is nothing left to test."""
    return float(special.chdtrc(dof, chi2)) if dof > 0 else None
