"""Taking a plan's tasks through the crews, wave by wave."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from sigmar.plan.budget import waves
from sigmar.plan.planner import Plan
from sigmar.runner.pool import Events
from sigmar_core.jobs.task import Task

RunTasks = Callable[[Sequence[Task]], Events]


def schedule(
    plan: Plan, run_tasks: RunTasks, discard: Callable[[list[str]], None], attempts: int = 1, crews: int = 1
) -> Events:
    """Run the plan, and `discard` transient maps once nothing in it needs them.

    A task that has failed `attempts` times stops the runs that need it, and no others.
    """
    tasks = {task.key: task for task in (*plan.todo, *plan.cached)}
    unmade = {task.key for task in plan.todo}
    live_runs = list(plan.runs)
    wanted = Counter(key for run in live_runs for key in run.todo)
    readers = Counter(key for task in plan.todo for key in task.inputs.values())
    failures: Counter[str] = Counter()
    each_wave = waves(plan.todo)
    while wave := [task for wave in itertools.islice(each_wave, crews) for task in wave]:
        spent: list[str] = []
        while wave := [task for task in wave if task.key in unmade and wanted[task.key]]:
            batches = (_batch(wave, unmade, place) for place in ("inline", "actor", "mpi"))
            with closing(run_tasks(next(filter(None, batches)))) as events:
                for event in events:
                    if event.status == "done":
                        unmade.discard(event.key)
                        readers.subtract(tasks[event.key].inputs.values())
                        spent += tasks[event.key].inputs.values()
                    elif event.status == "failed":
                        failures[event.key] += 1
                        if failures[event.key] < attempts and not (event.damaged or event.bad_input):
                            event = replace(event, status="retrying")
                        else:
                            wanted.subtract(k for run in live_runs if event.key in run.todo for k in run.todo)
                            live_runs = [run for run in live_runs if event.key not in run.todo]
                    yield event
        discard([key for key in spent if not readers[key] and tasks[key].job.lifetime == "transient"])


def _batch(pending: list[Task], unmade: set[str], place: str) -> list[Task]:
    """The tasks of one kind whose inputs exist, or come earlier in the batch."""
    batch: dict[str, Task] = {}
    for task in pending:
        if task.job.place == place and all(key in batch or key not in unmade for key in task.inputs.values()):
            batch[task.key] = task
    return list(batch.values())
