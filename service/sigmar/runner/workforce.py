"""All that runs tasks: this process for the quick ones, and crews on Ray for the rest."""

import math
from collections.abc import Sequence
from contextlib import suppress

from sigmar.runner.driver import CrewSpec, RayCrew
from sigmar.runner.inline import InlineCrew
from sigmar.runner.pool import Events, Pool, Ticket
from sigmar_core.jobs.task import Task
from sigmar_core.products.store import Store


class Workforce:
    """With no `spec` it has no crews, and this process runs everything."""

    def __init__(
        self, store: Store, spec: CrewSpec | None, crews: int = 1, turn_seconds: float = math.inf
    ) -> None:
        self.crews, self._crews = crews, [RayCrew(spec) for _ in range(crews)] if spec else []
        # Inline turns are short, since they have no start-up to repay.
        self._inline = Pool(store, [InlineCrew(store)], turn_seconds / 20, overhead=0.003)
        self._ray = self._inline
        if spec:
            self._ray = Pool(store, self._crews, turn_seconds, overhead=0.1)

    def start(self) -> None:
        """Let Ray start while the caller does other work. Otherwise the first task that needs it waits."""
        for crew in self._crews[:1]:
            with suppress(OSError):  # that task will report it
                crew.start()

    def run(self, tasks: Sequence[Task], ticket: Ticket) -> Events:
        return (self._inline if tasks[0].job.place == "inline" else self._ray).run(tasks, ticket)

    def close(self, idle_seconds: float | None = None) -> None:
        self._ray.close(idle_seconds)
