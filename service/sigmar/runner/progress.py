"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from sigmar_core.jobs.task import Event, Task


@contextmanager
def progress_bars(tasks: Sequence[Task], shown: bool) -> Iterator[Callable[[Event], None]]:
    """One bar for each stage. Yields the function that moves them."""
    by_key, stages = {task.key: task for task in tasks}, [task.job.stage for task in tasks]
    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[doing]}"),
    )
    console = Console(file=sys.stderr)
    with progress.Progress(*columns, console=console, disable=not shown, refresh_per_second=4) as bars:
        ids = {
            stage: bars.add_task(stage, total=stages.count(stage), start=False, doing="")
            for stage in ("simulate", "clean", "infer")
            if stage in stages
        }

        def update(event: Event) -> None:
            job = by_key[event.key].job
            bars.start_task(ids[job.stage])
            doing = job.module if event.status == "started" else ""
            bars.update(ids[job.stage], advance=int(event.status == "done"), doing=doing)

        yield update
