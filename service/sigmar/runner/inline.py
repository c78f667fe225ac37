"""Tasks that take milliseconds run in the caller, and start neither Ray nor MPI."""

from collections.abc import Iterator, Sequence

from sigmar_core.jobs.task import Event, Task
from sigmar_core.parallel.world import Solo
from sigmar_core.products.store import Store


def run_inline(store: Store, tasks: Sequence[Task]) -> Iterator[Event]:
    """Run tasks in order. Those behind a failure are left unreported."""
    from sigmar_core.jobs.execute import execute, failure  # a cached run need not load numpy

    unmade = {task.key for task in tasks}
    for task in tasks:
        if unmade.isdisjoint(task.inputs.values()):
            yield Event(task.key, "started")
            try:
                event = execute(store, task, Solo())
                unmade.remove(task.key)
            except Exception as error:
                event = failure(task, error, "this process")
            yield event
