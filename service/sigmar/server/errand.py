"""Seeing one accepted submission through, in a thread of its own, whatever stops on the way."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from sigmar import database
from sigmar.catalog.index import Catalog
from sigmar.errors import BadInput
from sigmar.plan.planner import Plan, make_plan
from sigmar.runner.driver import RayStopped
from sigmar.runner.pool import Stopped, Ticket
from sigmar.runner.submission import Submission, Terms, log_entry
from sigmar.runner.workforce import Workforce
from sigmar.server.queue import Queue, Status
from sigmar.server.request import Request
from sigmar_core.jobs.task import Event
from sigmar_core.products.store import StoreError
from sigmar_core.secrecy import redact

_LOG_ENTRIES = 200
_LONGEST_PAUSE = 30.0
_OUTAGES = (OSError, RayStopped, sa.exc.SQLAlchemyError)
_planning = threading.Semaphore(4)  # it holds the GIL, which the API needs too

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Means:
    """What all errands share."""

    catalog: Catalog
    queue: Queue
    workforce: Workforce
    attempts: int
    outage_seconds: float
    count: Callable[[str, str], None]  # is told the job and status of each event


class Errand(threading.Thread):
    def __init__(self, status: Status, means: Means) -> None:
        super().__init__(name=f"submission {status['id']}", daemon=True)
        self.id, self.ticket, self._means = status["id"], Ticket(status["submitted_by"]), means
        self._terms = Terms(status["submitted"], self.ticket, means.attempts, lease=self.id)
        self._runs: int = status["progress"]["runs"]
        self._log: deque[str] = deque(means.queue.part(self.id, "log"), _LOG_ENTRIES)
        self._stages: dict[str, dict[str, int]] = {}
        self._submission: Submission | None = None
        self._status, self._error = "queued", None  # type: str, str | None
        self._stuck_since: float | None = None
        self.changed = False

    def state(self) -> dict[str, Any]:
        """What the queue is told. It is newer than the queue's copy."""
        ended = (
            Counter(row["status"] for row in list(self._submission.rows.values()))
            if self._submission
            else Counter()
        )
        stages = {stage: dict(counts) for stage, counts in self._stages.items()}
        progress = {
            "runs": self._runs,
            "runs_done": ended["done"],
            "runs_failed": ended["failed"],
            "stages": stages,
        }
        return {"status": self._status, "error": self._error, "progress": progress, "log": list(self._log)}

    def run(self) -> None:
        """An outage is nobody's fault, so it uses up no attempts: plan again from what the store holds."""
        pause, ending = 0.5, None
        while not self.ticket.stop.is_set():
            try:
                ending = ending or self._carry_out()
                self._means.queue.update(self.id, **self.state() | ending)
                logger.info("submission %s is %s", self.id, ending["status"])
                return
            except Stopped:
                return
            except _OUTAGES as error:
                reason = (
                    f"the database failed: {database.fault(error)}"
                    if isinstance(error, sa.exc.SQLAlchemyError)
                    else redact(str(error))
                )
                if self._stuck_since is None:
                    self._stuck_since, pause = time.monotonic(), 0.5
                if time.monotonic() - self._stuck_since > self._means.outage_seconds:
                    ending = ending or {"status": "failed", "error": f"{reason}; submitting again resumes"}
                logger.warning("submission %s waits: %s", self.id, reason)
                self._error = f"waiting to resume: {reason}"
                self._note(Event("submission", "retrying", error=reason))
                self.ticket.stop.wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            except (BadInput, StoreError) as error:
                ending = {"status": "failed", "error": str(error)}
            except Exception as error:
                logger.exception("submission %s met a fault in sigmar", self.id)
                ending = {"status": "failed", "error": redact(f"internal error: {error!r}")}

    def _carry_out(self) -> dict[str, Any]:
        means, store = self._means, self._means.catalog.store
        with _planning:
            plan = make_plan(Request(**means.queue.part(self.id, "request")).resolve(store), store)
        runs = [
            {"run_id": each.run_id, "name": each.run.name, "params": each.run.params} for each in plan.runs
        ]
        means.queue.update(self.id, runs=runs)
        self._runs = len(runs)
        self._submission = Submission(plan, means.catalog, means.workforce, self._watch, self._terms)
        errors = [row["error"] for row in self._submission.carry_out() if row["status"] != "done"]
        if errors:
            return {"status": "failed", "error": f"{len(errors)} of {len(runs)} runs failed: {errors[0]}"}
        return {"status": "done", "error": None}

    @contextmanager
    def _watch(self, plan: Plan) -> Iterator[Callable[[Event], None]]:
        jobs, totals = {task.key: task.job for task in plan.todo}, Counter(t.job.stage for t in plan.todo)
        stages = {}
        for stage in ("simulate", "clean", "infer"):
            before = self._stages.get(stage, {}).get("done", 0)  # so that the bars go on after an outage
            if before or totals[stage]:
                stages[stage] = {"done": before, "total": before + totals[stage]}
        self._stages, self.changed = stages, True

        def see(event: Event) -> None:
            self._status = "running"
            if event.status == "done":
                self._stages[jobs[event.key].stage]["done"] += 1
                self._error = self._stuck_since = None
            self._means.count(jobs[event.key].module, event.status)
            self._note(event)

        yield see

    def _note(self, event: Event) -> None:
        self._log.append(log_entry(event)[:4000])
        self.changed = True
