"""The covariance of the observed pixels, and its likelihood (Farhang Eqs. 14 and 19)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from sigmar_core.arrays import Array
from sigmar_core.errors import BadData
from sigmar_core.inference.exact import pairs, symmetry
from sigmar_core.inference.exact.correlation import Correlations
from sigmar_core.inference.exact.large_scales import large_scale_modes, span
from sigmar_core.inference.exact.panels import Alone, NotPositiveDefinite, Panels, add_product
from sigmar_core.inference.exact.symmetry import Block
from sigmar_core.physics.harmonics import pixelization


@dataclass(frozen=True)
class Noise:
    """The noise of a map in µK², as the sum of up to three parts."""

    variance: Array  # (stokes, pixel), independent between pixels
    spectra: Array | None = None  # (4, ℓ) of an isotropic part such as 1/f, as it appears in the map
    scale: Array | None = None  # (pixel,), which multiplies the isotropic part's map
    dense: Array | None = None  # (stokes × pixel,) * 2; a rank reads only its own panels of a mapped file


class Indefinite(BadData):
    """A covariance that is not positive definite."""


@dataclass(frozen=True)
class Factor:
    """One block's Cholesky factor, with the large scales projected out."""

    lower: Panels
    removed: Array  # orthonormal columns that span L⁻¹ times the large scales
    log_det: float

    def project(self, whitened: Array) -> None:
        add_product(whitened, -1.0, self.removed, self.removed.T @ whitened)

    def whiten(self, columns: Array) -> Array:
        """In place; the squared length of a column becomes dᵀC⁻¹d."""
        self.lower.solve([columns])
        self.project(columns)
        return columns


class PixelModel:
    """Sorted NESTED `pixels` that see the sky's spectra (4, ℓ) times `window`, with noise.

    Maps are (…, stokes, pixel). Multipoles below `ell_min` are projected out; with 0, nothing is.
    """

    def __init__(
        self,
        nside: int,
        pixels: Array,
        stokes: str,
        window: Array,
        noise: Noise,
        ell_min: int = 2,
        use_symmetry: bool = True,
    ) -> None:
        if not len(pixels):
            raise BadData(
                "the footprint is empty; check the mask and that the Galactic cut leaves some of it"
            )
        self.nside, self.pixels, self.stokes, self.window, self.noise = nside, pixels, stokes, window, noise
        invariant = np.vstack([noise.variance, *([] if noise.scale is None else [noise.scale])])
        self.blocks = symmetry.blocks(
            nside, pixels, stokes, invariant if use_symmetry and noise.dense is None else None
        )
        directions = pixelization(nside).pix2vec(pixels)
        middle = directions[np.argmax(directions @ directions.mean(axis=0))]
        radius = float(np.arccos(np.clip(directions @ middle, -1, 1)).max())
        self.correlations = Correlations(window.shape[1] - 1, 2 * radius)
        modes = large_scale_modes(nside, pixels, stokes, ell_min)
        self.removed_modes = modes.shape[1]
        if self.removed_modes >= noise.variance.size:
            raise BadData(f"no modes above ℓ = {ell_min} fit in the footprint; lower `inference.ell_min`")
        self._large_scales = [span(block.bases[0] @ modes, 0.5) for block in self.blocks]
        self._noise_table = None if noise.spectra is None else self.correlations.table(noise.spectra)

    def table(self, cl: Array) -> Array:
        return self.correlations.table(self.window * cl)

    def _loop(self, loop: Any, matrix: Panels, block: Block, table: Array, scale: Any = 1.0) -> None:
        rows = block.frames, block.flips, block.pixel, block.stokes, block.vector * scale, block.irrep
        for left, panel in matrix.own.items():
            loop(panel, left, table, self.correlations.pieces_per_unit, *rows)

    def signal(self, block: Block, table: Array, team: Any, full: bool = False) -> Panels:
        matrix = Panels(len(block), team, full)
        self._loop(pairs.add_panel, matrix, block, table)
        return matrix

    def covariance(self, block: Block, table: Array, team: Any) -> Panels:
        noise, even = self.noise, self.noise.scale is None
        matrix = self.signal(
            block, table + self._noise_table if even and self._noise_table is not None else table, team
        )
        if noise.scale is not None and self._noise_table is not None:
            scale = noise.scale[block.source % len(self.pixels), None]
            self._loop(pairs.add_panel, matrix, block, self._noise_table, scale)
        for left, panel in matrix.own.items():
            columns = block.source[left : left + panel.shape[1]]
            matrix.diagonal(left)[:] += noise.variance.ravel()[columns]
            if noise.dense is not None:
                panel += noise.dense[columns][:, block.source[left:]].T
        return matrix

    def traces(self, block: Block, matrix: Panels) -> Array:
        """tr(M ∂C/∂C_ℓ) of a symmetric M for each of the sky's spectra, (4, ℓ), over the block's copies."""
        table = np.zeros((self.correlations.pieces, pairs.ORDER, 4))
        self._loop(pairs.add_transposed, matrix, block, table)
        return (
            block.copies
            * self.window
            * self.correlations.transposed(np.sum(matrix.team.allgather(table), axis=0))
        )

    def factors(self, cl: Array, team: Any) -> Iterator[tuple[Block, Factor]]:
        """Each block with its factor. Drop one before taking the next, and only one is in memory."""
        table = self.table(cl)
        for block, large_scales in zip(self.blocks, self._large_scales, strict=True):
            yield block, self._factor(self.covariance(block, table, team), large_scales.copy())

    def _factor(self, matrix: Panels, large_scales: Array) -> Factor:
        try:
            log_det = matrix.cholesky()
        except NotPositiveDefinite:
            cause = (
                "the dense noise matrix probably has a negative eigenvalue, or other units or another order "
                "of rows; check `inference.noise_covariance`"
                if self.noise.dense is not None
                else "the noise is probably too low for the modes that the signal leaves empty (or a "
                "spectrum is negative); raise the bands' depths or `inference.ell_max`"
            )
            raise Indefinite(f"the pixel covariance is not positive definite: {cause}") from None
        if large_scales.size:
            matrix.solve([large_scales])
            large_scales, triangle = linalg.qr(large_scales, mode="economic", check_finite=False)
            log_det += 2 * np.log(np.abs(np.diag(triangle))).sum()
        return Factor(matrix, np.ascontiguousarray(large_scales), log_det)


class Likelihood:
    """ln L = −(ln det C + χ²)/2, for many maps at once or for the ensemble average of `fiducial` spectra."""

    def __init__(
        self, model: PixelModel, maps: Array | None = None, fiducial: Array | None = None, team: Any = None
    ) -> None:
        self.model, self.team, self.fiducial = model, team or Alone(), fiducial
        self.count = 0 if maps is None else len(maps)
        self._mine = slice(self.team.rank, None, self.team.size)
        self._maps = None if maps is None else maps.reshape(len(maps), -1)[self._mine].T.astype(float)
        self._roots: list[Panels] = []

    def terms(self, cl: Array) -> tuple[float, Array]:
        """ln det C, and χ² of each map; or, last, tr C⁻¹C_fiducial (Farhang §4.1)."""
        if self.fiducial is not None and not self._roots:
            self._roots = [factor.lower for _, factor in self.model.factors(self.fiducial, self.team)]
        log_det, chi2, trace, roots = 0.0, np.zeros(self.count), 0.0, iter(self._roots)
        for block, factor in self.model.factors(cl, self.team):
            log_det += block.copies * factor.log_det
            if self._maps is not None:
                squares = np.sum(factor.whiten(block.split(self._maps)) ** 2, axis=0)
                chi2[self._mine] += sum(np.split(squares, block.copies))
            if self._roots:
                trace += block.copies * _trace(factor, next(roots))
            del factor
        return log_det, np.append(sum(self.team.allgather(chi2)), [trace] if self._roots else [])

    def __call__(self, cl: Array) -> Array:
        log_det, chi2 = self.terms(cl)
        return -(log_det + chi2) / 2


def _trace(factor: Factor, root: Panels) -> float:
    """The squared length of L⁻¹ L_fiducial. Both are triangular, so it costs one more factorization."""
    whitened = {left: panel.copy() for left, panel in root.own.items()}
    factor.lower.solve(list(whitened.values()))

    def squared_length(left: int, _: Array) -> float:
        removed = factor.removed[left:].T @ whitened[left]
        return float(np.vdot(whitened[left], whitened[left]) - np.vdot(removed, removed))

    return root.total(squared_length)
