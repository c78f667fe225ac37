"""What a plan must know of a HEALPix FITS file. Planning loads no science library, so it is read here."""

import gzip
import io
import struct
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from sigmar.manifest.section import Problem

MAX_NSIDE = 2048
_BLOCK, _CARD = 2880, 80
_MOST_HEADER_BLOCKS = 100
_TYPES = {"E": "f", "D": "d", "B": "B", "I": "h", "J": "i", "K": "q", "L": "B"}
_FRAMES = {"G": "galactic", "C": "equatorial", "Q": "equatorial", "EQ": "equatorial", "E": "ecliptic"}
_UNSEEN_BELOW = -1e30


@dataclass(frozen=True)
class Coverage:
    f_sky: float
    mean_hits: float  # over the whole sky, relative to the peak
    frame: str | None


def _header(file: io.BufferedIOBase) -> dict[str, str]:
    cards: dict[str, str] = {}
    for _ in range(_MOST_HEADER_BLOCKS):
        block = file.read(_BLOCK).decode("ascii")
        for card in (block[start : start + _CARD] for start in range(0, _BLOCK, _CARD)):
            if card.strip() == "END":
                return cards
            cards[card[:8].strip()] = card[10:].partition("/")[0].strip(" '").upper()
    raise ValueError


def _row_format(cards: dict[str, str], column: int) -> str:
    """Picks one column out of a row."""
    forms = [
        f">{form[:-1]}{_TYPES[form[-1]]}" for form in (cards[f"TFORM{n + 1}"] for n in range(column + 1))
    ]
    before, own = sum(map(struct.calcsize, forms[:-1])), struct.calcsize(forms[-1])
    return f">{before}x{forms[-1][1:]}{int(cards['NAXIS1']) - before - own}x"


def _measure(file: io.BufferedIOBase, name: str) -> Coverage:
    _header(file)
    cards = _header(file)
    nside = int(cards["NSIDE"])
    if cards.get("ORDERING") not in ("RING", "NESTED"):
        raise Problem(
            "path", f"{name} does not say how its pixels are ordered; set ORDERING to RING or NESTED"
        )
    if nside > MAX_NSIDE or nside & (nside - 1):
        raise Problem("path", f"{name} has Nside {nside}; use a power of two up to {MAX_NSIDE}")
    column = int(cards.get("INDXSCHM") == "EXPLICIT" or cards.get("OBJECT") == "PARTIAL")
    row, rows = struct.Struct(_row_format(cards, column)), int(cards["NAXIS2"])
    if rows * row.size > 12 * nside**2 * 1024:
        raise ValueError
    scale, zero = float(cards.get(f"TSCAL{column + 1}", 1)), float(cards.get(f"TZERO{column + 1}", 0))
    if cards[f"TFORM{column + 1}"].endswith("L"):
        zero = -ord("F")  # so that the letter T is positive
    values = (scale * value + zero for _ in range(rows) for value in row.unpack(file.read(row.size)))
    read, count, total, peak = 0, 0, 0.0, 0.0
    while chunk := list(islice(values, 1 << 16)):
        if any(_UNSEEN_BELOW < value < 0 for value in chunk) or float("inf") in chunk:
            raise Problem("path", f"{name} has negative or infinite values, so it is no mask or hit map")
        seen = [value for value in chunk if value > 0]
        read, count, total, peak = read + len(chunk), count + len(seen), total + sum(seen), max([peak, *seen])
    if read > 12 * nside**2 or (read < 12 * nside**2 and not column):
        raise Problem("path", f"{name} has {read} values, and its NSIDE of {nside} needs {12 * nside**2}")
    if not count:
        raise Problem("path", f"the footprint is empty: no value in the first column of {name} is above zero")
    frame = cards.get("COORDSYS", "")
    frame_name = _FRAMES.get(frame[:2]) or _FRAMES.get(frame[:1])
    return Coverage(count / (12 * nside**2), total / peak / (12 * nside**2), frame_name)


@cache
def coverage(path: Path, reference: str) -> Coverage:
    """`reference` names the content, so that a sweep reads a file once."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return _measure(file, path.name)
    except Problem:
        raise
    except (ValueError, LookupError, OSError, EOFError, struct.error):
        raise Problem(
            "path", f"{path.name} is not a whole HEALPix map in FITS; write one with healpy.write_map"
        ) from None
