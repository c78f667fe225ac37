"""The `data` section."""

import math
import re
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from sigmar.manifest.band import Band
from sigmar.manifest.files import InputFile
from sigmar.manifest.reading import Frame, agreed, blamed_on, coverage, map_header, observed_share
from sigmar.manifest.section import Problem, Section

_TO_UK = {"nK": 1e-3, "uK": 1.0, "mK": 1e3, "K": 1e6}
_UNITS = tuple(f"{size}_{scale}" for scale in ("CMB", "RJ") for size in _TO_UK)
_WRITTEN_UNIT = re.compile(r"(n|u|mu|micro|m|)k(?:elvin)?(cmb|thermodynamic|thermo|rj|antenna|)")


def _unit(text: str, given: str | None, name: str, squared: bool = False) -> str:
    """From a column's unit and the manifest's, either of which may be missing."""
    letters = re.sub("[^a-z]", "", text.lower())
    if not (match := _WRITTEN_UNIT.fullmatch(letters)) and letters not in ("", "unknown", "none"):
        raise Problem("unit", f"{name} is in `{text:.30}`; convert it to one of {', '.join(_UNITS)}")
    if squared and match and "2" not in text:
        raise Problem("maps", f"{name} is in {text}, and a variance is in that unit squared")
    size = match and {"mu": "u", "micro": "u"}.get(match[1], match[1]) + "K"
    scale = match and match[2] and ("RJ" if match[2] in ("rj", "antenna") else "CMB")
    if not (given or (size and scale)):
        lack = f"gives {text}, which may be CMB or RJ" if size else "gives no unit"
        raise Problem("unit", f"the header of {name} {lack}; add one of {', '.join(_UNITS)}")
    parts = zip((given or "_").split("_"), (size, scale), strict=True)
    return "_".join(agreed("unit", ours, theirs, name) for ours, theirs in parts)


class Maps(Section):
    """The files of one band."""

    freq_ghz: float
    splits: list[InputFile] = Field(min_length=1, max_length=32, description="Maps with independent noise.")
    noise: InputFile | None = Field(
        None, description="A draw of the noise of a single map, in place of splits."
    )
    variance: InputFile | None = Field(
        None, description="Of Q and U in one of `splits`; it sets depth and hits."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.noise and len(self.splits) > 1:
            raise Problem("noise", "stands in for splits, and there are several; remove it")
        if len({reference.split("/")[-2:][0] for reference in self.files}) < len(self.files):
            raise Problem("splits", "holds the same map twice; each needs its own noise")
        return self

    @property
    def files(self) -> list[str]:
        return [*self.splits, *filter(None, [self.noise])]


class Data(Section):
    source: Literal["simulated", "ensemble", "files"] = Field(
        "simulated", description="`ensemble` is the average over all skies, and makes no maps."
    )
    maps: list[Maps] | None = Field(
        None, min_length=1, max_length=64, description="For `files`, one for each band."
    )
    unit: Literal[_UNITS] | None = Field(None, description="If not in the headers.")  # type: ignore[valid-type]
    frame: Frame | None = Field(None, description="If not in the headers.")
    polarization: Literal["COSMO", "IAU"] | None = Field(
        None, description="If not in the headers; else COSMO."
    )
    pixels: Literal["averaged", "sampled"] | None = Field(
        None,
        description="Whether a pixel is the sky's mean over it, as in real maps (the default), or a sample.",
    )

    _headers: dict[str, Any] = PrivateAttr(default_factory=dict)
    _conversions: dict[str, dict[str, Any]] = PrivateAttr(default_factory=dict)
    _least_variances: dict[str, float] = PrivateAttr(default_factory=dict)
    _observed_share: float = PrivateAttr(1.0)

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        if self.source != "files":
            for key in self.model_dump(exclude={"source"}, exclude_none=True):
                raise Problem(key, "applies only to `source: files`; set that, or remove it")
            return self
        if not self.maps:
            raise Problem("maps", "is required; list `{freq_ghz: …, splits: […]}` for each band")
        if len({len(band.files) for band in self.maps}) > 1:
            raise Problem("maps", "must have the same number of splits in every band")
        if not info.context:
            return self
        frames = set()
        for number, band in enumerate(self.maps):
            for reference in filter(None, (*band.files, band.variance)):
                with blamed_on(f"maps.{number}"):
                    frames.add(
                        self._add(info.context.found[reference], reference, reference == band.variance)
                    )
        if len({header.nside for header in self._headers.values()}) > 1 or len(frames) > 1:
            found = {
                (header.nside, header.frame or self.frame): header.name for header in self._headers.values()
            }
            listed = "; ".join(f"{name} has Nside {nside}, {frame}" for (nside, frame), name in found.items())
            raise Problem("maps", f"must share one Nside and one frame: {listed}")
        with blamed_on("maps.0"):
            self._observed_share = observed_share(info.context.found[first := self.maps[0].splits[0]], first)
        return self.model_copy(update={"frame": frames.pop(), "pixels": self.pixels or "averaged"})

    def _add(self, path: Any, reference: str, is_variance: bool) -> str:
        """Note how to convert a file. Returns its frame."""
        header = self._headers[reference] = map_header(path, reference)
        places = [0] if is_variance and len(header.columns) == 1 else header.places("QU")
        unit = _unit(header.units[places[0]], self.unit, header.name, is_variance)
        convention = agreed("polarization", self.polarization, header.polarization, header.name)
        size, scale = unit.split("_")
        self._conversions[reference] = {
            "path": reference,
            "to_uk": _TO_UK[size],
            "rj": scale == "RJ",
            "iau": convention == "IAU",
        }
        if is_variance:
            self._least_variances[reference] = _TO_UK[size] ** 2 / coverage(path, reference, "variance").peak
        if not (frame := agreed("frame", self.frame, header.frame, header.name)):
            raise Problem(
                "frame", f"the header of {header.name} has no COORDSYS; add galactic, equatorial or ecliptic"
            )
        return str(frame)

    @property
    def nside(self) -> int:
        return int(next(iter(self._headers.values())).nside)

    @property
    def is_partial(self) -> bool:
        return self._observed_share < 1

    def matched(self, bands: list[Band], stokes: str) -> tuple[Self, list[Band]]:
        """With its maps in the order of the bands; and the bands, with the depths of any variance maps."""
        left, ordered, measured = list(self.maps or ()), [], []
        for band in bands:
            if (own := next((each for each in left if each.freq_ghz == band.freq_ghz), None)) is None:
                raise Problem(
                    "data.maps",
                    f"has none at {band.freq_ghz:g} GHz; add them, or list it in `instrument.without_ghz`",
                )
            left.remove(own)
            ordered.append(own)
            with blamed_on("data.maps"):
                for reference in own.files:
                    self._headers[reference].places(stokes)
            if own.variance and band.depth_p and band.depth_t:
                side_arcmin = math.sqrt(math.pi / 3) / self.nside * 10800 / math.pi
                depth_p = side_arcmin * math.sqrt(self._least_variances[own.variance] / len(own.splits))
                unit = "uK_RJ" if self._conversions[own.variance]["rj"] else "uK_CMB"
                depths = {
                    "depth_p": depth_p,
                    "depth_t": depth_p * band.depth_t / band.depth_p,
                    "depth_unit": unit,
                }
                band = band.model_copy(update=depths)
            measured.append(band)
        if left:
            raise Problem(
                "data.maps", f"has maps at {left[0].freq_ghz:g} GHz, where the instrument has no band left"
            )
        return self.model_copy(update={"maps": ordered}), measured

    def for_jobs(self) -> dict[str, Any]:
        maps = [
            {
                "splits": [self._conversions[each] for each in band.splits],
                "noise": self._conversions.get(band.noise or ""),
            }
            for band in self.maps or ()
        ]
        return {"maps": maps, "frame": self.frame, "averaged": self.pixels == "averaged"}
