"""The `survey` section."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sigmar.manifest.section import Problem, Section, one_of, power_of_two
from sigmar.manifest.sky import Models

FULL_SKY_DEG2 = 4 * math.pi * (180 / math.pi) ** 2
_MIN_PIXELS = 100


class Footprint(Section):
    """The size is given in one of two ways."""

    area_deg2: float | None = Field(None, gt=0, le=round(FULL_SKY_DEG2))
    f_sky: float | None = Field(None, gt=0, le=1)

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.area_deg2 is None) == (self.f_sky is None):
            raise Problem("", "give either `area_deg2` or `f_sky`, and not both")
        return self

    @property
    def size_key(self) -> str:
        return "area_deg2" if self.area_deg2 else "f_sky"

    @property
    def sky_share(self) -> float:
        return self.f_sky or min((self.area_deg2 or 0) / FULL_SKY_DEG2, 1.0)


class Cleanest(Footprint):
    """The connected area with the least polarized foreground (Alonso §III.2.1)."""

    kind: Literal["cleanest"] = "cleanest"
    dec_range_deg: list[Annotated[float, Field(ge=-90, le=90)]] = Field([-75, 28], min_length=2, max_length=2)
    foregrounds: Models | None = Field(None, description="What ranks the sky; `sky.foregrounds` by default.")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        south, north = (math.sin(math.radians(dec)) for dec in self.dec_range_deg)
        if south >= north:
            raise Problem("dec_range_deg", "must run from south to north, as in [-75, 28]")
        if self.sky_share > (north - south) / 2:
            raise Problem(
                self.size_key,
                f"is more than the {(north - south) / 2 * FULL_SKY_DEG2:.0f} deg² visible from declinations "
                f"{self.dec_range_deg}; shrink it or widen `dec_range_deg`",
            )
        return self


class Cap(Footprint):
    """A disc around a Galactic position, by default the south pole."""

    kind: Literal["cap"]
    lon_deg: float = Field(0.0, ge=-360, le=360)
    lat_deg: float = Field(-90.0, ge=-90, le=90)


class Survey(Section):
    nside: Annotated[int, AfterValidator(power_of_two)] = Field(256, ge=8, le=2048)
    footprint: Annotated[Footprint, one_of("kind", Cleanest, Cap)]
    splits: int = Field(2, ge=2, le=32, description="Each split has `splits` times the noise variance.")
    full_depth_splits: bool = Field(
        False, description="Give each split the full depth, as Alonso et al. did."
    )
    hold: Literal["time", "depth"] | None = Field(
        None, description="What stays fixed when the area is swept."
    )

    @model_validator(mode="after")
    def _resolves_footprint(self) -> Self:
        if self.footprint.sky_share * 12 * self.nside**2 < _MIN_PIXELS:
            raise Problem(
                f"footprint.{self.footprint.size_key}",
                f"covers fewer than {_MIN_PIXELS} pixels; enlarge it or raise `survey.nside`",
            )
        return self
