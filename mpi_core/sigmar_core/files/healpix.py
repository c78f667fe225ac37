"""HEALPix maps in FITS tables: any ordering, whole or partial, plain or gzipped."""

import io
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.utils.data import get_readable_fileobj

from sigmar_core.arrays import Array
from sigmar_core.errors import BadData
from sigmar_core.physics.harmonics import to_nested

MAX_NSIDE = 2048
_HEADER_BYTES = 200 * 2880
_PIXEL_BYTES = 128  # of all columns together
_FRAMES = {"G": "galactic", "C": "equatorial", "Q": "equatorial", "EQ": "equatorial", "E": "ecliptic"}
_FRAMES |= {"IC": "equatorial", "FK": "equatorial"}
_STOKES = {"T": r"(I|T|II|TT|TEMP\w*|INTENSITY)", "Q": r"QQ?", "U": r"UU?"}


@dataclass(frozen=True)
class Header:
    """What a file leaves unsaid is None."""

    name: str
    nside: int
    nested: bool
    partial: bool
    frame: str | None
    polarization: str | None
    columns: tuple[str, ...]  # without the pixel numbers of a partial map
    units: tuple[str, ...]

    def places(self, stokes: str) -> list[int]:
        """The columns of these Stokes parameters, by their names or else by the usual order."""
        named = [
            [
                n
                for n, name in enumerate(self.columns)
                if re.fullmatch(rf"(STOKES_)?{_STOKES[letter]}([_\W].*)?", name)
            ]
            for letter in stokes
        ]
        if all(named):
            return [found[0] for found in named]
        if len(self.columns) in (len(stokes), 3) and not any(named[-2:]):
            return list(range(len(self.columns)))[-len(stokes) :]
        raise BadData(
            f"{self.name} has the columns {', '.join(self.columns)}, and {stokes} is needed; "
            "name them I_STOKES, Q_STOKES and U_STOKES"
        )


@contextmanager
def _faults(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ValueError, LookupError, TypeError, OSError, EOFError, zlib.error, fits.VerifyError):
        raise BadData(
            f"{path.name} is not a whole HEALPix map in FITS; write one with healpy.write_map"
        ) from None


def header(path: Path) -> Header:
    """Checks all that can be checked without reading the pixels."""
    with _faults(path), get_readable_fileobj(path, encoding="binary") as file:
        start = io.BytesIO(file.read(_HEADER_BYTES))
        primary, cards = fits.Header.fromfile(start), fits.Header.fromfile(start)

        def text(key: str) -> str:
            return str(cards.get(key, primary.get(key, ""))).strip().upper()

        nside, size, name = int(text("NSIDE")), cards["NAXIS1"] * cards["NAXIS2"] + cards["PCOUNT"], path.name
        if not 0 < nside <= MAX_NSIDE or nside & (nside - 1):
            raise BadData(f"{name} has Nside {nside}; use a power of two up to {MAX_NSIDE}")
        if size > 12 * nside**2 * _PIXEL_BYTES:
            raise BadData(
                f"{name} is too large for Nside {nside}; keep at most {_PIXEL_BYTES} bytes of columns"
            )
        if not text("ORDERING").startswith(("RING", "NEST")):
            raise BadData(f"{name} does not say how its pixels are ordered; set ORDERING to RING or NESTED")
        if text("POLCCONV") not in ("", "COSMO", "IAU"):
            raise BadData(f"{name} has POLCCONV {text('POLCCONV')}; set it to COSMO or IAU")
        file.seek(start.tell() + size - 1)
        if not file.read(1):
            raise EOFError
        partial = text("INDXSCHM") == "EXPLICIT" or text("OBJECT") == "PARTIAL"
        numbers, frame = range(1 + partial, cards["TFIELDS"] + 1), text("COORDSYS")
        if not numbers:
            raise LookupError
        return Header(
            name,
            nside,
            text("ORDERING").startswith("NEST"),
            partial,
            _FRAMES.get(frame[:2]) or _FRAMES.get(frame[:1]),
            text("POLCCONV") or None,
            tuple(text(f"TTYPE{number}") for number in numbers),
            tuple(str(cards.get(f"TUNIT{number}", "")).strip() for number in numbers),
        )


def read(path: Path, columns: list[int]) -> Array:
    """(column, pixel) in NESTED order, with NaN where a pixel is absent, UNSEEN or not a number."""
    found = header(path)
    npix = 12 * found.nside**2
    with _faults(path):
        table = fits.getdata(path, 1)
        values = np.array([np.ravel(table.field(found.partial + column)) for column in columns], float)
        if found.partial:
            pixels, listed, values = np.ravel(table.field(0)), values, np.full((len(columns), npix), np.nan)
            if pixels.min(initial=0) < 0:
                raise IndexError
            values[:, pixels] = listed
    if values.shape[1] != npix:
        raise BadData(
            f"{path.name} has {values.shape[1]} values, and its NSIDE of {found.nside} needs {npix}"
        )
    values[values < -1e30] = np.nan
    if np.isinf(values).any():
        raise BadData(f"{path.name} has infinite values; mark bad pixels as UNSEEN or NaN")
    return values if found.nested else to_nested(values)


def observed(path: Path, stokes: str) -> Array:
    """The pixels that hold data. Zeros in all Stokes parameters are a mask's, too."""
    maps = read(path, header(path).places(stokes))
    return np.isfinite(maps).all(axis=0) & maps.any(axis=0)


def hits(path: Path, kind: str = "hits") -> tuple[Array, float]:
    """The weight of each pixel relative to the peak, and the peak. `kind` is hits, mask or variance."""
    found = header(path)
    values = read(path, found.places("QU") if kind == "variance" and len(found.columns) > 1 else [0]).mean(
        axis=0
    )
    if (values < 0).any():
        raise BadData(f"{path.name} has negative values, so it is no mask, hit map or variance")
    if not (seen := values > 0).any():
        raise BadData(f"the footprint is empty: no value in the first column of {path.name} is above zero")
    weights = np.zeros(len(values))
    weights[seen] = values[seen] ** {"hits": 1, "mask": 0, "variance": -1}[kind]
    return weights / weights.max(), float(weights.max())
