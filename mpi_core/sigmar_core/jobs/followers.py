"""Parts of a simulated sky that pass through the cleaning weights beside the data, free of its noise."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.products.arrays import Product

RESIDUAL = "residual_"  # followed by a foreground's name


@dataclass(frozen=True)
class Follower:
    product: Product
    array: str

    def read(self, at: tuple[int, ...] = (), block: int | None = None) -> Array:
        return self.product.read(self.array, at, block)


def followers(inputs: Mapping[str, Product]) -> dict[str, Follower]:
    """By their names in the cleaned product, where they have one split if all share their weights."""
    observation = inputs.get("common_beam") or inputs["observation"]
    found = {}
    if foregrounds := inputs.get("common_foregrounds") or inputs.get("foregrounds"):
        parts = (name for name in foregrounds.layouts if name.startswith("part_"))
        found = {name.replace("part_", RESIDUAL): Follower(foregrounds, name) for name in parts}
    if "calibration_error" in observation.layouts:
        found["calibration_error"] = Follower(observation, "calibration_error")
    return found


def foreground_residual(cleaned: Product) -> Array | None:
    """Of all foregrounds together, (split, stokes, pixel)."""
    names = [name for name in cleaned.layouts if name.startswith(RESIDUAL)]
    return sum(map(cleaned.read, names[1:]), np.array(cleaned.read(names[0]))) if names else None
