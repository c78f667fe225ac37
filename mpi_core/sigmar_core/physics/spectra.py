"""CMB power spectra from CAMB."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array

TT, EE, BB, TE = range(4)


@dataclass(frozen=True)
class Spectra:
    """C_ℓ in µK², each (4, lmax + 1) in the order TT, EE, BB, TE. `tensor` is for r = 1.

    `half_lensed` has half of the lensing potential's power. `potential` is φφ, Tφ and Eφ.
    """

    unlensed: Array
    lensed: Array
    tensor: Array
    half_lensed: Array
    potential: Array

    def scalar(self, lensing_residual: float) -> Array:
        """The scalar spectra with this share of the effect of lensing left in them."""
        return self.unlensed + lensing_residual * (self.lensed - self.unlensed)

    def remapped_power(self, potential_share: float) -> float:
        """The share of lensing BB (ℓ = 30–300) that a share of φφ makes: a few per cent more than linear."""
        half = float(np.mean(self.half_lensed[BB, 30:301] / self.lensed[BB, 30:301]))
        return potential_share * (1 + (4 * half - 2) * (1 - potential_share))


def camb_spectra(cosmology: Mapping[str, float], lmax: int) -> Spectra:
    """Spectra for H0, ombh2, omch2, tau, As, ns, nt and pivot (1/Mpc, for scalars and tensors)."""
    import camb  # half a second that readers of stored spectra need not spend

    values = dict(cosmology)
    pivot = values.pop("pivot")
    params = camb.set_params(
        **values,
        r=1.0,
        ntrun=0.0,
        pivot_scalar=pivot,
        pivot_tensor=pivot,
        mnu=0.06,
        WantTensors=True,
        # Lensed B modes draw on E and φ far above their own ℓ.
        lmax=lmax + 1000,
        lens_potential_accuracy=2,
        max_l_tensor=lmax + 100,
        max_eta_k_tensor=2.5 * (lmax + 100),
    )
    results = camb.get_results(params)
    parts = results.get_unlensed_scalar_cls, results.get_lensed_scalar_cls, results.get_tensor_cls
    units = {"CMB_unit": "muK", "raw_cl": True}
    half = results.get_partially_lensed_cls(0.5, lmax, **units)
    unlensed, lensed, tensor = (part(lmax, **units).T for part in parts)
    return Spectra(unlensed, lensed, tensor, half.T, results.get_lens_potential_cls(lmax, **units).T)
