"""One submission of a manifest, from its plan to its rows in the catalog."""

import textwrap
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from sigmar.catalog import records
from sigmar.catalog.index import Catalog
from sigmar.catalog.summary import summarize
from sigmar.errors import BadInput, RunFailed
from sigmar.manifest.resolve import Manifest, Overrides, Run, resolve
from sigmar.plan.budget import Workers, estimate, refuse_what_cannot_fit
from sigmar.plan.planner import Plan, PlannedRun, make_plan
from sigmar.runner.embedded import EmbeddedCrew, RayStopped
from sigmar.runner.inline import run_inline
from sigmar.runner.progress import progress_bars
from sigmar.runner.schedule import schedule
from sigmar.stores import Location, open_store
from sigmar_core.jobs.task import Event, Task, library_version
from sigmar_core.products import markers, retention
from sigmar_core.products.store import Store

_MAX_REPAIRS = 4  # each can uncover damage one step further upstream
_RECORDED_TOGETHER = 200  # a transaction takes longer than an inline task
_RECORDED_LIBRARIES = ("sigmar", "camb", "ducc0", "numba", "numpy", "pysm3", "scipy")


def run(
    manifest: Manifest,
    overrides: Overrides = (),
    *,
    store: Location = None,
    ranks: int | None = None,
    actors: int | None = None,
    progress: bool = False,
) -> list[records.Record]:
    """Run a manifest (a path, a shipped name or a dictionary) and return one row for each of its runs.

    Work that the store already holds is not done again. Raises BadInput before any compute, or
    RunFailed after the other runs of a sweep have finished.
    """
    runs, workers = resolve(manifest, overrides), Workers.choose(actors, ranks)
    rows = Submission(runs, store, workers, progress).carry_out()
    if any(row["status"] != "done" for row in rows):
        raise RunFailed(rows)
    return rows


def simulate_only(manifest: Manifest, overrides: Overrides, store: Location, actors: int | None) -> None:
    """Make the products that MPI jobs start from, for `sigmar mpi`."""
    submission = Submission(resolve(manifest, overrides), store, Workers.choose(actors), progress=True)
    submission.work(replace(submission.plan, todo=tuple(t for t in submission.plan.todo if not t.job.mpi)))
    if submission.errors:
        raise RunFailed([{"run_id": k, "status": "failed", "error": v} for k, v in submission.errors.items()])


class Submission:
    def __init__(self, runs: Sequence[Run], store: Location, workers: Workers, progress: bool) -> None:
        self.runs, self.workers, self.progress = runs, workers, progress
        self.submitted = datetime.now(UTC).isoformat(timespec="microseconds")
        self.plan = make_plan(runs, open_store(store))
        refuse_what_cannot_fit(estimate(self.plan, workers), open_store(store))
        self.store: Store = open_store(store, create=True)
        for reference, path in runs[0].files.items():
            self.store.add_file(reference, path)
        self._catalog = Catalog(self.store.folder)
        self.errors: dict[str, str] = {}
        self._logs: dict[str, list[str]] = defaultdict(list)
        self._started: dict[str, float] = {}
        self._positions = {planned.run_id: number for number, planned in enumerate(self.plan.runs)}
        self._rows: dict[str, records.Record] = {}

    def carry_out(self) -> list[records.Record]:
        for _ in range(_MAX_REPAIRS):
            if not self.work(self.plan):
                break
            self.plan = make_plan(self.runs, self.store)
        self._record([planned for planned in self.plan.runs if planned.run_id in self.errors])
        return [self._rows[planned.run_id] for planned in self.plan.runs]

    def work(self, plan: Plan) -> bool:
        """Run the plan's tasks, recording each run as it finishes. True if damaged inputs were withdrawn."""
        for key in {key for planned in plan.runs for key in planned.kept}:
            retention.pin(self.store, key)
        self.errors.clear()
        left = {planned.run_id: set(planned.todo) for planned in plan.runs}
        users: dict[str, list[PlannedRun]] = defaultdict(list)
        for planned in plan.runs:
            for key in planned.todo:
                users[key].append(planned)
        self._record([planned for planned in plan.runs if not planned.todo])
        if not plan.todo:
            return False
        repaired, inline = False, {task.key for task in plan.todo if task.job.place == "inline"}
        for planned in users[plan.todo[0].key]:  # these also wait for Ray to start
            self._started.setdefault(planned.run_id, time.monotonic())
        with ExitStack() as stack:
            stack.callback(self._write_logs)
            lease = stack.enter_context(
                retention.Lease(self.store, (t.key for t in (*plan.todo, *plan.cached)))
            )
            crew = None
            if any(task.job.place != "inline" for task in plan.todo):
                crew = stack.enter_context(EmbeddedCrew(str(self.store.folder), self.workers))

            def run_tasks(tasks: Sequence[Task]) -> Iterator[Event]:
                return (
                    crew.run(tasks)
                    if crew and tasks[0].job.place != "inline"
                    else run_inline(self.store, tasks)
                )

            finished: list[PlannedRun] = []
            stack.callback(self._record, finished)
            show = stack.enter_context(progress_bars(plan.todo, self.progress))
            try:
                for event in schedule(plan, run_tasks, lease.discard):
                    show(event)
                    if event.bad_input:
                        raise BadInput(event.error)
                    if event.damaged:
                        markers.retract(self.store, *event.damaged)
                        repaired = True
                    for planned in users[event.key]:
                        self._note(planned.run_id, event)
                        if event.status == "done":
                            left[planned.run_id].remove(event.key)
                            if not left[planned.run_id]:
                                finished.append(planned)
                    if event.key not in inline or len(finished) >= _RECORDED_TOGETHER:
                        self._record(finished)
                        finished.clear()
            except RayStopped as stopped:
                for run_id in (run_id for run_id, keys in left.items() if keys):
                    self._note(run_id, Event("ray", "failed", str(stopped), "Ray stopped unexpectedly"))
        return repaired

    def _note(self, run_id: str, event: Event) -> None:
        self._started.setdefault(run_id, time.monotonic())
        if event.status == "failed":
            self.errors.setdefault(run_id, event.error)
        details = textwrap.indent(f"{event.error}\n{event.log}".strip(), "    ")
        line = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {event.status:7} {event.key}\n{details}"
        self._logs[run_id].append(line.rstrip() + "\n")

    def _write_logs(self) -> None:
        for run_id, lines in self._logs.items():
            records.write_log(self.store, run_id, self.submitted, "".join(lines))

    def _record(self, finished: list[PlannedRun]) -> None:
        """Write the results of runs that have just ended, and index them."""
        if not finished:
            return
        labels = []
        for planned in finished:
            run_id, settings = planned.run_id, planned.run.settings
            if not planned.has_result and run_id not in self.errors:
                fits = [markers.latest(self.store, key) for key in planned.fits]
                wall_s = time.monotonic() - self._started.get(run_id, time.monotonic())
                result = {
                    "row": summarize(settings, fits, wall_s),
                    "manifest": settings.content(),
                    "templates": planned.run.templates,
                    "products": planned.products,
                    "fits": planned.fits,
                    "versions": {name: library_version(name) for name in _RECORDED_LIBRARIES},
                }
                records.write_result(self.store, run_id, result)
            labels.append(
                {
                    "run_id": run_id,
                    "name": planned.run.name,
                    "params": planned.run.params,
                    "submitted": self.submitted,
                    "position": self._positions[run_id],
                    "manifest": settings.content(),
                    "error": self.errors.get(run_id),
                }
            )
        self._rows |= {row["run_id"]: row for row in self._catalog.add(labels)}
