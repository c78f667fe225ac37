"""The `cosmology` section."""

from typing import Literal, Self

from pydantic import Field

from sigmar.manifest.section import Section

_NAMES = ("H0", "ombh2", "omch2", "tau", "As", "ns", "pivot")
_PRESETS = {
    "planck2018": (67.36, 0.02237, 0.1200, 0.0544, 2.1e-9, 0.9649, 0.05),
    "planck2015": (67.74, 0.0223, 0.1188, 0.066, 2.142e-9, 0.9667, 0.05),
    "wmap7": (71.0, 0.02258, 0.1109, 0.09, 2.43e-9, 0.963, 0.002),
}


class Cosmology(Section):
    """A flat ΛCDM universe. Any parameter given here overrides the preset."""

    preset: Literal["planck2018", "planck2015", "wmap7"] = "planck2018"
    r: float = Field(0.0, ge=0, le=10, description="The true tensor-to-scalar ratio.")
    H0: float | None = Field(None, ge=20, le=150, description="km/s/Mpc")
    ombh2: float | None = Field(None, ge=0.005, le=0.1)
    omch2: float | None = Field(None, ge=0.001, le=0.99)
    tau: float | None = Field(None, ge=0.01, le=0.4)
    As: float | None = Field(None, ge=1e-10, le=2e-8)
    ns: float | None = Field(None, ge=0.5, le=1.5)
    nt: float = Field(0.0, ge=-3, le=3)
    pivot: float | None = Field(None, ge=1e-4, le=1, description="Of scalars and tensors, in 1/Mpc.")

    def resolved(self) -> Self:
        preset = zip(_NAMES, _PRESETS[self.preset], strict=True)
        return self.model_copy(update={name: value for name, value in preset if getattr(self, name) is None})
