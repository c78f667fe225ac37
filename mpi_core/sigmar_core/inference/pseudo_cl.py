"""Spin-0 pseudo-C_ℓ bandpowers on a cut sky (Alonso Eqs. 20–22; Hivon et al. 2002)."""

from dataclasses import dataclass

import ducc0
import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import harmonics


@dataclass(frozen=True)
class Estimator:
    """Linear maps to bandpowers, (bin, ℓ) each: `decouple` from the pseudo-C_ℓ, `windows` from the true C_ℓ."""

    edges: Array  # (bin + 1,): a bin holds edges[k] <= ℓ < edges[k + 1]
    decouple: Array
    windows: Array
    coupling: Array
    kernel: Array  # the coupling matrix of the squared weights
    f_sky: float  # the mean of the squared weights


def coupling_matrix(mask: Array, lmax: int) -> Array:
    """M such that the mean pseudo-C_ℓ of a map band-limited to `lmax` is M C, (ℓ, ℓ')."""
    alm = harmonics.pixel_sums(mask[None].astype(float), 2 * lmax)[0]
    return coupling_of_spectrum(harmonics.cross_spectrum(alm, alm), lmax)


def coupling_of_spectrum(mask_spectrum: Array, lmax: int) -> Array:
    matrix = np.empty((1, lmax + 1, lmax + 1))
    ducc0.misc.experimental.coupling_matrix_rect(mask_spectrum[None], (0,), matrix)
    return matrix[0] * (2 * np.arange(lmax + 1) + 1)


def bin_edges(ell_min: int, ell_max: int, delta_ell: int) -> Array:
    """Edges of bins from `ell_min` to `ell_max` inclusive. The last bin takes any remainder."""
    count = max((ell_max + 1 - ell_min) // delta_ell, 1)
    return np.append(ell_min + delta_ell * np.arange(count), ell_max + 1)


def high_pass(ell_min: int, lmax: int) -> Array:
    """A window that is 1 from `ell_min` up, and smooth so that it keeps the Galactic plane where it is.

    Without it, 1/f noise and residuals on the largest scales leak through the mask's edge into the first bin.
    """
    return np.sin(np.pi / 2 * np.clip((np.arange(lmax + 1) / ell_min - 0.25) / 0.75, 0, 1)) ** 2


def estimator(
    coupling: Array, f_sky: float, beam: Array, edges: Array, kernel: Array | None = None
) -> Estimator:
    """Top-hat bandpowers with the mask and `beam` (any window in ℓ) undone.

    Guard bins cover the multipoles outside `edges` and are dropped after decoupling, so that power
    there does not leak in on average.
    """
    lmax, width = len(coupling) - 1, edges[1] - edges[0]
    below = np.array([2]) if edges[0] > 2 else edges[:0]
    above = bin_edges(edges[-1], lmax, width)[1:] if edges[-1] <= lmax else edges[:0]
    every, ell = np.concatenate([below, edges, above]), np.arange(lmax + 1)
    member = (every[:-1, None] <= ell) & (ell < every[1:, None])
    average, response = member / np.diff(every)[:, None], coupling * beam**2
    average[0, : max(edges[0] - width, 0)] = 0  # the few modes below may have any amount of 1/f noise
    decouple = np.linalg.solve(average @ response @ member.T, average)[len(below) :][: len(edges) - 1]
    return Estimator(
        edges, decouple, decouple @ response, coupling, coupling if kernel is None else kernel, f_sky
    )


def split_spectra(alms: Array) -> tuple[Array, Array]:
    """From (split, nalm): the mean cross-spectrum of distinct splits, and the noise spectrum of their mean."""
    splits, mean = len(alms), alms.mean(axis=0)
    noise = np.mean([harmonics.cross_spectrum(part, part) for part in alms - mean], axis=0) / (splits - 1)
    return harmonics.cross_spectrum(mean, mean) - noise, noise
