"""CAMB spectra of one cosmology. They do not depend on r, so a sweep over r shares them."""

from dataclasses import fields

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.physics.spectra import Spectra, camb_spectra
from sigmar_core.products.arrays import Product

_recent: dict[str, Spectra] = {}


def run(context: Context) -> Facts:
    spectra = camb_spectra(context.params["cosmology"], context.params["lmax"])
    for name, values in vars(spectra).items():
        names = ["PP", "TP", "EP"] if name == "potential" else ["TT", "EE", "BB", "TE"]
        units = "1, uK_CMB, uK_CMB" if name == "potential" else "uK_CMB^2"
        context.output.put(name, values, ("spectrum", "ell"), units=units, spectra=names)
    return {}


def read_spectra(product: Product) -> Spectra:
    """A sweep reads the same spectra for every run, so the latest few stay in memory."""
    if product.prefix not in _recent:
        if len(_recent) > 4:
            _recent.clear()
        _recent[product.prefix] = Spectra(*(product.read(field.name) for field in fields(Spectra)))
        for values in vars(_recent[product.prefix]).values():
            values.setflags(write=False)
    return _recent[product.prefix]
