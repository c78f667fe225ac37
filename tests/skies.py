"""Small synthetic data sets that obey the fitted sky model."""

import numpy as np

import brute_force
from sigmar_core.cleaning.model import Priors, SkyModel
from sigmar_core.physics.bandpass import Passbands


def _instrument(freq, depth_rj):
    """Frequencies, and the noise in µK_CMB of a Q or U pixel at Nside 256 on a tenth of the sky."""
    freq = np.array(freq, float)
    return freq, np.array(depth_rj) * np.sqrt(0.2) / 13.74 / brute_force.rj_per_cmb(freq)


S3 = _instrument([28, 41, 90, 150, 230, 353], [171, 152, 14.2, 8.9, 16.5, 76])
S4 = _instrument([30, 40, 85, 95, 145, 155, 215, 270], [29, 29, 4.7, 3.7, 3.5, 3.4, 5.2, 4.5])
TRUE_INDICES = np.array([-3.05, 1.58, 21.0])
DEFAULT_PRIORS = Priors(*np.array([[-3, 1.54, 20], [0.5, 0.5, 3], [-3.75, 0.79, 8], [-2.25, 2.29, 32]]))


def fitted(instrument, priors=DEFAULT_PRIORS):
    """The paper's model in an instrument's bands, and their noise."""
    return SkyModel(Passbands.sharp(instrument[0]), priors), instrument[1]


def patch(instrument, brightness, seed, pixels=256):
    """Q/U maps (band, 2, pixel). A brightness of 1 is that of the clean sky."""
    (freq, sigma), rng = instrument, np.random.default_rng(seed)
    amplitudes = rng.normal(size=(3, 2 * pixels)) * np.array([[2.0], [5 * brightness], [brightness]])
    noise = sigma[:, None] * rng.normal(size=(len(freq), 2 * pixels))
    return (brute_force.mixing(freq, *TRUE_INDICES) @ amplitudes + noise).reshape(len(freq), 2, pixels)
