"""A task: one call of a job, named by all that decides its product. Nothing here imports science."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, Literal, Self

_canonical = json.JSONEncoder(sort_keys=True, allow_nan=False, check_circular=False).encode


def digest(value: Any, length: int) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:length]


library_version = cache(version)


@dataclass(frozen=True)
class Job:
    """A module of this package with a `run(context)` function.

    Raise `version` with any change to the numbers it makes, so that stored products are not reused.
    It runs in a Ray actor, on MPI ranks, or `inline` in the caller if it takes milliseconds.
    Products are kept for ever (`permanent`), until `gc --all` (`cache`), or while needed (`transient`).
    """

    module: str
    version: int
    stage: Literal["simulate", "clean", "infer"]
    place: Literal["actor", "mpi", "inline"] = "actor"
    lifetime: Literal["permanent", "cache", "transient"] = "permanent"
    libraries: tuple[str, ...] = ()

    @property
    def mpi(self) -> bool:
        return self.place == "mpi"

    def versions(self) -> dict[str, str]:
        return {name: library_version(name) for name in self.libraries}


@dataclass(frozen=True)
class Cost:
    """Estimates: seconds on one core, bytes of memory in one process, and bytes stored."""

    seconds: float
    memory: float
    disk: float


@dataclass(frozen=True)
class Task:
    job: Job
    params: dict[str, Any]
    inputs: dict[str, str]  # the key of the product in each role
    versions: dict[str, str]
    cost: Cost = field(compare=False)

    @cached_property
    def key(self) -> str:
        content = [self.job.version, self.params, self.inputs, self.versions]
        return f"{self.job.module}-{digest(content, 24)}"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        job = Job(**{**value["job"], "libraries": tuple(value["job"]["libraries"])})
        return cls(**{**value, "job": job, "cost": Cost(**value["cost"])})


@dataclass(frozen=True)
class Event:
    """What became of a task. A failure may be the fault of an input that is `damaged` or gone, of the
    user (`bad_input`), or of an `outage` of the store.
    """

    key: str
    status: Literal["started", "done", "failed", "retrying"]
    log: str = ""
    error: str = ""
    damaged: bool = False
    bad_input: bool = False
    outage: bool = False
