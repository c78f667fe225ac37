"""Starting an MPI job on this node and following it."""

import json
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from sigmar.runner.processes import kill_session
from sigmar_core.jobs.mpi import EVENT_PREFIX
from sigmar_core.jobs.task import Event, Task

_ENVIRONMENT = {
    "UCX_TLS": "self,sm",  # with gforker as the launcher, nothing listens on the network
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",  # waiting ranks sleep, so more ranks than cores still run
}


@cache
def mpi_program(name: str) -> str:
    """A program of the mpich wheel. One found on PATH may belong to another MPI."""
    wheel = distribution("mpich")
    return str(
        next(Path(str(wheel.locate_file(file))).resolve() for file in wheel.files or () if file.name == name)
    )


def launch(location: str, tasks: Sequence[Task], ranks: int, scratch: str) -> Iterator[Event]:
    """Run tasks in order in one MPI job. It stops at the first that fails."""
    with tempfile.NamedTemporaryFile("w", suffix=".json", dir=scratch) as batch:
        json.dump([task.to_json() for task in tasks], batch)
        batch.flush()
        rank = [sys.executable, "-P", "-m", "mpi4py", "-m", "sigmar_core.jobs.mpi", location, batch.name]
        job = subprocess.Popen(
            [mpi_program("mpiexec.gforker"), "-n", str(ranks), *rank],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,
            errors="replace",
        )
        output: deque[str] = deque(maxlen=200)
        done, failed = 0, False
        try:
            for line in job.stdout or ():
                if not line.startswith(EVENT_PREFIX):
                    output.append(line)
                elif not failed:  # several ranks may report the same failure
                    event = Event(**json.loads(line.removeprefix(EVENT_PREFIX)))
                    done, failed = done + (event.status == "done"), event.status == "failed"
                    yield event
            code = job.wait()
        finally:
            kill_session(job.pid)
            job.wait()
    if done < len(tasks) and not failed:
        error = f"an MPI rank was killed or crashed (exit code {code}); if memory ran out, use fewer --ranks"
        yield Event(tasks[done].key, "failed", "".join(output).strip(), error)
