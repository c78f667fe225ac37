"""The settings of one run: a manifest without its sweep."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator

from sigmar.manifest.cleaning import AnyCleaning
from sigmar.manifest.cosmology import Cosmology
from sigmar.manifest.inference import AnyInference
from sigmar.manifest.instrument import Instrument
from sigmar.manifest.section import Problem, Section
from sigmar.manifest.sky import Sky
from sigmar.manifest.survey import Cleanest, Survey

FORMAT = 1
MAX_REALIZATIONS = 10_000


class Data(Section):
    source: Literal["simulated", "ensemble"] = Field(
        "simulated", description="`ensemble` is the average over all skies, and makes no maps."
    )


class Settings(Section):
    """A sigmar manifest."""

    format: int = Field(
        description="The version of the manifest format: 1.", json_schema_extra={"const": FORMAT}
    )
    name: str | None = Field(
        None, min_length=1, max_length=100, description="A label; the file's name by default."
    )
    seed: int = Field(0, ge=0, description="Picks the CMB and the noise.")
    realizations: int = Field(1, ge=1, le=MAX_REALIZATIONS)
    keep: Literal["first", "maps"] = Field("first", description="Keep the first realization's maps, or all.")
    data: Data = Field(default_factory=Data)
    cosmology: Cosmology = Field(default_factory=Cosmology)
    instrument: Instrument
    survey: Survey
    sky: Sky = Field(default_factory=Sky)
    cleaning: AnyCleaning = Field(default_factory=dict)  # type: ignore[assignment]
    inference: AnyInference

    @field_validator("format")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version != FORMAT:
            raise Problem(
                "", f"this sigmar reads format {FORMAT}, not {version}; write {FORMAT}, or upgrade sigmar"
            )
        return version

    @field_validator("name")
    @classmethod
    def _printable(cls, name: str | None) -> str | None:
        if name and not name.isprintable():
            raise Problem("", "must be one line of printable text")
        return name

    @property
    def has_maps(self) -> bool:
        return self.inference.uses_maps(self)

    @property
    def map_values(self) -> int:
        """The numbers in one map."""
        return len(self.cleaning.stokes) * 12 * self.survey.nside**2

    @property
    def observed_values(self) -> int:
        return self.survey.splits * len(self.instrument.bands) * self.map_values

    def resolved(self, reference_f_sky: float | None) -> Self:
        """The same run with presets and defaults written out.

        When the area is swept, `reference_f_sky` is the area that the depths as written belong to.
        """
        footprint, preset = self.survey.footprint, self.instrument.preset
        self._check_data()
        reference = reference_f_sky or footprint.time_share
        spread_over = reference if self.survey.hold == "depth" else footprint.time_share
        if self.instrument.is_satellite and self.survey.hold != "time":
            spread_over = 1.0
        if isinstance(footprint, Cleanest):
            models = footprint.foregrounds or self.sky.foregrounds or ["builtin"]
            footprint = footprint.model_copy(update={"foregrounds": models})
        run = self.model_copy(
            update={
                "cosmology": self.cosmology.resolved(),
                "instrument": self.instrument.resolved(spread_over / (1.0 if preset else reference)),
                "survey": self.survey.model_copy(update={"footprint": footprint, "hold": None}),
            }
        )
        if run.has_maps:
            run.instrument.require_one_beam()
        return run.model_copy(
            update={"cleaning": run.cleaning.resolved(run), "inference": run.inference.resolved(run)}
        )

    def _check_data(self) -> None:
        self.survey.footprint.check(bool(self.sky.foregrounds) and self.has_maps)
        if self.survey.footprint.uneven and not self.inference.weighs_hits:
            raise Problem(
                "survey.footprint.values",
                "the file holds uneven hits, which only `inference.method: exact` weighs; "
                "`values: mask` gives every observed pixel the same depth",
            )
        if self.data.source == "ensemble" and self.has_maps:
            raise Problem(
                "data.source", "this method needs maps; use `simulated`, or `inference.method: exact`"
            )
        if self.data.source == "ensemble" and self.realizations > 1:
            raise Problem("realizations", "the ensemble average draws no skies; remove it")

    def content(self) -> dict[str, Any]:
        """All that decides the result, as a manifest."""
        return self.model_dump(exclude={"name", "keep"}, exclude_none=True)

    def idealizations(self) -> list[str]:
        return [
            *self.inference.idealizations(),
            *self.cleaning.idealizations() * self.has_maps,
            *["full_depth_splits"] * (self.survey.full_depth_splits and self.has_maps),
            *["builtin_sky"] * ("builtin" in self.sky.foregrounds),
            *["no_foregrounds"] * (not self.sky.foregrounds),
        ]


def json_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema()
    grid = {"type": "object", "additionalProperties": {"type": "array", "minItems": 1}}
    schema["properties"]["sweep"] = {
        "description": "Dotted keys, each with a list of values: one run for each combination. Or a list of those.",
        "anyOf": [grid, {"type": "array", "items": grid}],
    }
    # A sweep may supply whole sections.
    required = {
        "required": ["format"],
        "if": {"required": ["sweep"]},
        "else": {"required": schema["required"]},
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, **required}
