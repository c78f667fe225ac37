"""Direct integration of the index posterior on a dense grid, sharing no code with the product."""

import numpy as np
from scipy import constants


def rj_per_cmb(freq):
    x = constants.h * freq * 1e9 / (constants.k * 2.7255)
    return (x / 2 / np.sinh(x / 2)) ** 2


def mixing(freq, beta_s, beta_d, temp):
    """(..., band, 3) in µK_CMB, from the Planck function in intensity units."""

    def planck(nu, temp):
        return nu**3 / np.expm1(constants.h * nu * 1e9 / (constants.k * temp))

    beta_s, beta_d, temp = (np.asarray(value, float)[..., None] for value in (beta_s, beta_d, temp))
    dust = (freq / 353) ** (beta_d - 2) * planck(freq, temp) / planck(353.0, temp)
    columns = np.broadcast_arrays(rj_per_cmb(freq), (freq / 23) ** beta_s, dust)
    return np.stack(columns, axis=-1) / rj_per_cmb(freq)[:, None]


def _plane(root, freq, sigma, priors, temp, box, nodes):
    """Midpoints (n, 3), ln of their probability times the cell's area, and the whitened QR factors."""
    sides = [low + (high - low) * (np.arange(nodes) + 0.5) / nodes for low, high in box]
    points = np.stack([*(grid.ravel() for grid in np.meshgrid(*sides)), np.full(nodes**2, temp)], axis=1)
    q, r = np.linalg.qr(mixing(freq, *points.T) / sigma[:, None])
    chi2 = np.sum((root - q @ (q.mT @ root)) ** 2, axis=(1, 2))
    chi2 += 2 * priors.volume * np.log(np.abs(np.linalg.det(r)))
    log_p = -0.5 * (chi2 + np.sum(((points - priors.mean) / priors.sigma) ** 2, axis=1))
    return points, log_p + np.log(np.prod(np.diff(box))), q, r


def _zoom(root, freq, sigma, priors, temp):
    """Shrink a box around the posterior at one temperature, slowly enough not to lose a ridge."""
    bounds = np.stack([priors.lower[:2], priors.upper[:2]], axis=1)
    box = bounds
    for _ in range(40):
        points, log_p, *_ = _plane(root, freq, sigma, priors, temp, box, 20)
        kept, margin = points[log_p > log_p.max() - 16, :2], 2.5 * np.diff(box)[:, 0] / 20
        new = np.stack([kept.min(0) - margin, kept.max(0) + margin], axis=1)
        new = np.clip(new, bounds[:, :1], bounds[:, 1:])
        if np.all(np.abs(new - box) < 0.1 * np.diff(box)):
            break
        box = new
    return new, log_p.max()


def posterior(data, freq, sigma, priors, nodes=48, temperatures=60):
    """For data (band, sample): index mean and covariance, and amplitude means and variances (3, sample)."""
    whitened = data / sigma[:, None]
    root = np.linalg.qr(whitened.T, mode="r").T
    low, high = priors.lower[2], priors.upper[2]
    for _ in range(12):
        temps = np.linspace(low, high, 13)
        peaks = np.array([_zoom(root, freq, sigma, priors, temp)[1] for temp in temps])
        kept = np.flatnonzero(peaks > peaks.max() - 16)
        low, high = temps[max(kept[0] - 1, 0)], temps[min(kept[-1] + 1, 12)]
        if len(kept) > 6:
            break
    planes = []
    for temp in low + (high - low) * (np.arange(temperatures) + 0.5) / temperatures:
        planes.append(
            _plane(root, freq, sigma, priors, temp, _zoom(root, freq, sigma, priors, temp)[0], nodes)
        )
    points, log_p, q, r = (np.concatenate(part) for part in zip(*planes, strict=True))
    p = np.exp(log_p - log_p.max())
    p /= p.sum()
    weights = np.linalg.solve(r, q.mT)
    mean_weights = np.tensordot(p, weights, 1)
    offsets = (weights - mean_weights).transpose(1, 0, 2)
    spread = np.sum(whitened * ((offsets.mT * p) @ offsets @ whitened), axis=1)
    variance = (p @ np.sum(weights**2, axis=2))[:, None] + spread
    return p @ points, np.cov(points.T, aweights=p, ddof=0), mean_weights @ whitened, variance
