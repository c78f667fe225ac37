"""All that the API and the pages can ask for."""

import logging
import threading
from dataclasses import dataclass, field
from typing import Any

from sigmar.catalog.index import Row
from sigmar.catalog.table import SHOWN
from sigmar.errors import BadInput
from sigmar.manifest.resolve import Run
from sigmar.plan.budget import Workers, estimate
from sigmar.plan.planner import make_plan
from sigmar.runner.driver import CrewSpec
from sigmar.runner.workforce import Workforce
from sigmar.server import tables
from sigmar.server.dispatcher import Dispatcher
from sigmar.server.errand import Means
from sigmar.server.limits import Limits
from sigmar.server.metrics import Metrics
from sigmar.server.queue import OPEN, Queue, Status
from sigmar.server.request import Request
from sigmar.server.tokens import Tokens, User
from sigmar.shelf import Shelf
from sigmar.stores import Site

logger = logging.getLogger(__name__)


class Forbidden(BadInput):
    """The token does not allow this."""


@dataclass(frozen=True)
class Options:
    crew: CrewSpec
    crews: int
    attempts: int
    turn_seconds: float
    idle_seconds: float
    outage_seconds: float
    limits: Limits = field(default_factory=Limits)


class Service:
    def __init__(self, site: Site, options: Options) -> None:
        engine = tables.connect(site)
        self.store, self.options, self.limits = site.store, options, options.limits
        self.shelf, self.queue, self.tokens = Shelf(site), Queue(engine), Tokens(engine)
        self.catalog = self.shelf.catalog
        self.metrics = Metrics()
        self.drawing = threading.Lock()  # matplotlib is not thread-safe, and maps are large

        def count(job: str, status: str) -> None:
            self.metrics.tasks.labels(job, status).inc()

        workforce = Workforce(site.store, options.crew, options.crews, options.turn_seconds)
        means = Means(self.catalog, self.queue, workforce, options.attempts, options.outage_seconds, count)
        self.dispatcher = Dispatcher(means, options.idle_seconds)

    def _admit(self, request: Request) -> list[Run]:
        runs = request.resolve(self.store, self.limits.runs)
        self.limits.check(runs)
        return runs

    def plan(self, request: Request) -> dict[str, Any]:
        crew = self.options.crew
        return estimate(make_plan(self._admit(request), self.store), Workers(crew.actors, crew.ranks))

    def submit(self, request: Request, user: User) -> Status:
        runs = self._admit(request)
        status = self.queue.add(request, runs[0].name, len(runs), user.name, self.limits.open_submissions)
        logger.info("submission %s of %d runs came from %s", status["id"], len(runs), user.name)
        self.dispatcher.wake()
        return status

    def _live(self, status: Status) -> dict[str, Any]:
        """What is known in memory, which a full disk cannot keep from us."""
        errand = self.dispatcher.errands.get(status["id"])
        return errand.state() if errand and status["status"] in OPEN else {}

    def status(self, wanted: str) -> Status:
        status = self.queue.status(wanted)
        return status | {key: value for key, value in self._live(status).items() if key != "log"}

    def log(self, status: Status) -> str:
        return "".join(self._live(status).get("log") or self.queue.part(status["id"], "log"))

    def cancel(self, wanted: str, user: User) -> Status:
        status = self.queue.status(wanted)
        if status["submitted_by"] != user.name and not user.admin:
            raise Forbidden(f"submission {status['id']} is {status['submitted_by']}'s; ask them or an admin")
        self.queue.update(status["id"], **self._live(status) | {"status": "cancelled", "error": None})
        self.dispatcher.wake()
        return self.queue.status(status["id"])

    def rows(self, status: Status) -> list[Row]:
        """One for each run, in the manifest's order. A run with no result has the submission's status."""
        runs = self.queue.part(status["id"], "runs")
        found = self.catalog.labelled([run["run_id"] for run in runs])
        blank = dict.fromkeys(column.name for column in SHOWN)
        blank |= {key: status[key] for key in ("status", "error", "submitted", "submitted_by")}
        if blank["status"] == "done":
            blank |= {
                "status": "failed",
                "error": "the catalog has lost this run; `sigmar reindex` rebuilds it",
            }
        rows = [found.get((run["run_id"], run["name"]), blank) | run for run in runs]
        # A failure from before this submission is not its outcome.
        return [
            row if row["status"] == "done" or row["submitted"] >= status["submitted"] else blank | run
            for row, run in zip(rows, runs, strict=True)
        ]
