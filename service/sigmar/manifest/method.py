"""What a cleaning or inference method tells the planner, which knows no method by name."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from sigmar.manifest.section import Section
from sigmar_core.jobs.task import Cost, Job

if TYPE_CHECKING:
    from sigmar.manifest.settings import Settings

RANK_MEMORY = 250e6  # an idle rank, with its libraries loaded


class Method(Section):
    job: ClassVar[Job]
    needs: ClassVar[tuple[str, ...]]  # products of `sigmar.plan.graph.Graph`

    def resolved(self, run: "Settings") -> Self:
        """Fill in defaults that depend on the rest of the run, or raise a Problem with it."""
        return self

    def params(self, run: "Settings") -> dict[str, Any]:
        """All that the job needs to know besides its inputs."""
        return self.model_dump()

    def cost(self, run: "Settings") -> Cost:
        raise NotImplementedError

    def idealizations(self) -> list[str]:
        return []
