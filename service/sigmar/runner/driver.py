"""A private Ray on loopback, driven from a child process.

By default Ray probes cloud metadata addresses, listens on the network and writes to the home folder. The
settings that stop it are read at import, so only a fresh process can be sure of them. That also keeps Ray's
signal handlers and logging out of the caller, and gives one tree of processes to end.
"""

import os
import queue
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Self

from sigmar.runner.processes import kill_descendants, kill_session
from sigmar_core.jobs.task import Event, Task

_LONGEST_TEMP = 20  # Ray adds 75 bytes, and the path of a socket must stay under 107


class RayStopped(Exception):
    """Ray did not start, or died."""


def _ray_environment(scratch: str) -> dict[str, str]:
    # The metadata probe is skipped only if this file is in the home folder that Ray sees.
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": scratch,
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_TMPDIR": scratch,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the node's address is 127.0.0.1, on Linux too
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


class EmbeddedCrew:
    """A `Crew` in the child process. Leaving the `with` block ends everything that it started."""

    def __init__(self, location: str, workers: Any) -> None:
        short = len(tempfile.gettempdir()) <= _LONGEST_TEMP
        self._scratch = tempfile.mkdtemp(prefix="sg", dir=None if short else "/tmp")
        self._output = Path(self._scratch, "driver.log")
        self._connection, theirs = Pipe()
        with theirs, self._output.open("w") as output:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), self._scratch],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=_ray_environment(self._scratch),
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C reaches only the caller, who then cleans up
            )
        # Workers get the real home folder back, for the user's caches and credentials.
        self._connection.send((location, workers, {"HOME": str(Path.home())}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        kill_session(self._child.pid)
        self._child.wait()
        self._connection.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def run(self, tasks: Sequence[Task]) -> Iterator[Event]:
        try:
            self._connection.send(tasks)
            yield from iter(self._connection.recv, None)
        except (EOFError, ConnectionError):
            raise RayStopped(self._output.read_text(errors="replace")[-4000:]) from None


def _drive(descriptor: str, scratch: str) -> None:
    connection = Connection(int(descriptor))
    os.set_inheritable(connection.fileno(), False)
    requests: queue.Queue[Any] = queue.Queue()

    def listen() -> None:
        try:
            while True:
                requests.put(connection.recv())
        finally:  # the caller was killed outright, so nobody else will clean up
            kill_descendants(os.getpid())
            shutil.rmtree(scratch, ignore_errors=True)
            kill_session(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    location, workers, environment = requests.get()

    import ray

    from sigmar.runner.crew import Crew

    # Maps go through the store, so Ray's own object store can be the smallest that it allows.
    ray.init(
        "local", num_cpus=workers.actors, num_gpus=0, object_store_memory=80 * 2**20, include_dashboard=False
    )
    crew = Crew(location, workers, environment, scratch)
    while True:
        for event in crew.run(requests.get()):
            connection.send(event)
        connection.send(None)


if __name__ == "__main__":
    _drive(*sys.argv[1:])
