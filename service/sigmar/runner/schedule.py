"""Taking a plan's tasks through a crew, wave by wave."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from sigmar.plan.budget import waves
from sigmar.plan.planner import Plan
from sigmar_core.jobs.task import Event, Task

RunTasks = Callable[[Sequence[Task]], Iterator[Event]]


def schedule(plan: Plan, run_tasks: RunTasks, discard: Callable[[list[str]], None]) -> Iterator[Event]:
    """Run the plan, and `discard` transient maps once nothing in it needs them.

    A failure stops the runs that need that task, and no others.
    """
    tasks = {task.key: task for task in (*plan.todo, *plan.cached)}
    unmade = {task.key for task in plan.todo}
    live_runs = list(plan.runs)
    wanted = Counter(key for run in live_runs for key in run.todo)
    readers = Counter(key for task in plan.todo for key in task.inputs.values())
    for wave in waves(plan.todo):
        spent: list[str] = []
        while pending := [task for task in wave if task.key in unmade and wanted[task.key]]:
            batches = (_batch(pending, unmade, place) for place in ("inline", "actor", "mpi"))
            for event in run_tasks(next(filter(None, batches))):
                if event.status == "done":
                    unmade.discard(event.key)
                    readers.subtract(tasks[event.key].inputs.values())
                    spent += tasks[event.key].inputs.values()
                elif event.status == "failed":
                    wanted.subtract(key for run in live_runs if event.key in run.todo for key in run.todo)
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
