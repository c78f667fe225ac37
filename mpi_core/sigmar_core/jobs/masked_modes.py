"""The masked E and B modes of a cleaned sky and of its parts. Ranks transform whole maps."""

from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference import pseudo_cl
from sigmar_core.inference.pure_b import Purifier
from sigmar_core.jobs.execute import Context
from sigmar_core.jobs.followers import RESIDUAL
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import Cut, analysis, filtered, gaussian_beam


@dataclass(frozen=True)
class Modes:
    """Each is (split, nalm), of B unless it says otherwise."""

    regions: Array  # (region, split, nalm); the first is the whole footprint
    e: Array
    parts: dict[str, Array]  # by their names in the cleaned product
    dust: Array | None  # the highest band less the CMB, in two splits


class Masking:
    """`beam` is the window of the modes that it gives."""

    def __init__(self, context: Context, lmax: int) -> None:
        self.context, self.cleaned, self.lmax = context, context.inputs["cleaned"], lmax
        coupling = context.inputs["coupling"]
        self.masks, windows = coupling.read("masks"), coupling.optional("windows")
        self.cuts = [Cut(mask) for mask in self.masks]
        self.purifier = None if windows is None else Purifier(windows, lmax)
        self.weights = self.masks[0] if windows is None else windows[0]
        self.high_pass = pseudo_cl.high_pass(context.params["ell_min"] if windows is None else 1, lmax)
        self.beam = self.high_pass * self.cleaned.read("beam")[: lmax + 1]

    def _uncut(self, maps: Array, weighted: bool) -> Array:
        """E and B: of the whole sky, or weighted and pure."""
        if self.purifier and not weighted:
            return self.purifier(maps[-2:])
        return filtered(analysis(maps[-2:], self.lmax), self.high_pass)

    def _whole(self, modes: Array) -> Array:
        return modes if self.purifier else self.cuts[0](modes)

    def _transform(self, name: str, at: tuple[int, ...]) -> Array:
        if name == "dust tracer":
            observation = self.context.inputs["observation"]
            attrs = observation.layouts["maps"].attrs
            band = int(np.argmax(attrs["freq_ghz"]))
            b = self._uncut(observation.read("maps", (*at, band)), False)[1]
            own = gaussian_beam(attrs["fwhm_arcmin"][band], self.lmax)
            return self._whole(
                filtered(b, self.cleaned.read("beam")[: self.lmax + 1] / np.maximum(own, 1e-4))
            )
        e, b = self._uncut(
            self.cleaned.read(name, at), self.cleaned.layouts[name].attrs.get("weighted", False)
        )
        if name != "cmb":
            return self._whole(b)
        parts = [cut(b) for cut in self.cuts[1:]]
        return np.array([b if self.purifier else sum(parts), *parts, self._whole(e)])

    def modes(self) -> Modes:
        layouts, world = self.cleaned.layouts, self.context.world
        names = [
            n for n in layouts if n in ("cmb", "index_noise", "calibration_error") or n.startswith(RESIDUAL)
        ]
        work = [(name, at) for name in names for at in np.ndindex(layouts[name].shape[: layouts[name].outer])]
        work += [("dust tracer", (split,)) for split in range(2 * self.context.params["dust_template"])]
        done = in_order(world.allgather([self._transform(*work[item]) for item in share(len(work), world)]))
        found = {
            name: np.array(
                [modes for (own, _), modes in zip(work, done, strict=True) if own == name], complex
            )
            for name, _ in work
        }
        *regions, e = np.swapaxes(found.pop("cmb"), 0, 1)
        dust = found.pop("dust tracer") - regions[0][:2] if "dust tracer" in found else None
        parts = {name: np.broadcast_to(alm, e.shape) for name, alm in found.items()}
        return Modes(np.array(regions), e, parts, dust)
