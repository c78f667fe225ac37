"""CMB power spectra from CAMB."""

from collections.abc import Mapping
from dataclasses import dataclass

from sigmar_core.arrays import Array

TT, EE, BB, TE = range(4)


@dataclass(frozen=True)
class Spectra:
    """C_ℓ in µK², each (4, lmax + 1) in the order TT, EE, BB, TE. `tensor` is for r = 1."""

    unlensed: Array
    lensed: Array
    tensor: Array

    def scalar(self, lensing_residual: float) -> Array:
        """The scalar spectra with this share of the effect of lensing left in them."""
        return self.unlensed + lensing_residual * (self.lensed - self.unlensed)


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
    return Spectra(*(part(lmax, CMB_unit="muK", raw_cl=True).T for part in parts))
