"""CAMB spectra of one cosmology. They do not depend on r, so a sweep over r shares them."""

from dataclasses import fields

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.physics.spectra import Spectra, camb_spectra
from sigmar_core.products.arrays import Product


def run(context: Context) -> Facts:
    spectra = camb_spectra(context.params["cosmology"], context.params["lmax"])
    for name, values in vars(spectra).items():
        context.output.put(
            name, values, ("spectrum", "ell"), units="uK_CMB^2", spectra=["TT", "EE", "BB", "TE"]
        )
    return {}


def read_spectra(product: Product) -> Spectra:
    return Spectra(*(product.read(field.name) for field in fields(Spectra)))
