"""The `sky` section."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from sigmar.errors import suggestion
from sigmar.manifest.pysm_presets import presets
from sigmar.manifest.section import Problem, Section

OWN_MODELS = ("builtin",)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _known_models(names: list[str]) -> list[str]:
    for number, name in enumerate(names):
        if name in names[:number]:
            raise Problem(str(number), f"`{name}` is listed twice; keep one")
        if name in OWN_MODELS:
            continue
        if name not in presets():
            parts = re.findall(r"[a-z]+\d+", name.lower())
            several = len(parts) > 1 and all(part in presets() for part in parts)
            cure = f"write [{', '.join(parts)}]" if several else suggestion(name, [*OWN_MODELS, *presets()])
            raise Problem(str(number), f"`{name}` is not a foreground model; {cure}")
        if re.fullmatch(r"c\d+", name):
            raise Problem(str(number), f"`{name}` is a CMB, which sigmar simulates itself; remove it")
    return sorted(names)


Models = Annotated[
    list[str],
    BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
    AfterValidator(_known_models),
]


class Sky(Section):
    foregrounds: Models = Field(["builtin"], description="`builtin`, PySM presets such as [d1, s1], or [].")
    galaxy_seed: int = Field(0, ge=0, description="Picks the Galaxy, which all realizations share.")
    lensing_residual: float = Field(1.0, ge=0, le=1, description="The share of lensing power left.")
