"""Ray actors in one placement group. They simulate, and launch MPI jobs on the CPUs that the group holds.

So Ray does all scheduling, and nothing holds one CPU while it waits for another.
"""

import math
import os
import socket
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, cast

import ducc0
import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from sigmar.runner import launcher
from sigmar.runner.driver import CrewSpec
from sigmar_core.jobs.execute import execute, failure
from sigmar_core.jobs.task import Event, Task
from sigmar_core.parallel.lifeline import exit_with_ancestors
from sigmar_core.parallel.world import Solo
from sigmar_core.products.store import Store

_LAST_WORDS_SECONDS = 20  # for mpiexec to end once one of its proxies has


class Worker:
    def __init__(self, location: str, environment: dict[str, str]) -> None:
        exit_with_ancestors(1)  # an actor whose node is killed can hang on its way out
        self.location, self.node_id = location, ray.get_runtime_context().get_node_id()
        os.environ.update(environment, SIGMAR_NODE=f"{socket.gethostname()}/{self.node_id[:8]}")

    @cached_property
    def store(self) -> Store:
        """Opened with this node's own credentials: none pass through Ray."""
        return Store(self.location)

    def node(self) -> str:
        return self.node_id

    def execute(self, task: Task, threads: int) -> Event:
        ducc0.misc.resize_thread_pool(threads)
        try:
            return execute(self.store, task, Solo(), "an actor")
        except Exception as error:
            return failure(task, error, "an actor")

    def launch(self, tasks: Sequence[Task], ranks: Sequence[int]) -> Iterator[Event | launcher.Proxy]:
        yield from launcher.launch(self.location, tasks, ranks, ray.util.get_node_ip_address())

    def join(self, proxy: launcher.Proxy) -> None:
        launcher.join(proxy, ray.util.get_node_ip_address())


def _reserve(spec: CrewSpec) -> Any:
    """A CPU for each actor, on as few nodes as can be. Waiting for them is what makes a cluster grow."""
    count = spec.actors
    while count:
        group = ray.util.placement_group([{"CPU": 1}] * count, strategy="PACK")
        if group.wait(spec.patience):
            return group
        ray.util.remove_placement_group(group)
        count = min(count - 1, int(ray.available_resources().get("CPU", 0)))
    raise SystemExit(f"the cluster had no free CPU for {spec.patience:g} s")


class Crew:
    """Once an actor is lost the crew is no longer `intact`, and its owner makes a new one."""

    def __init__(self, spec: CrewSpec, environment: dict[str, str]) -> None:
        group, self.intact = _reserve(spec), True
        actor: Any = ray.remote(num_cpus=1)(Worker)
        self._actors = [
            actor.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle)).remote(
                spec.location, environment
            )
            for bundle in range(group.bundle_count)
        ]
        self._nodes = ray.get([actor.node.remote() for actor in self._actors])
        self._ranks = max(spec.ranks * group.bundle_count // spec.actors, 1)

    def _threads(self, actor: Any, task: Task, beside: Iterable[Task]) -> int:
        """A task that outlasts those beside it borrows the CPUs of the actors that would wait for it."""
        share = task.cost.seconds / (task.cost.seconds + sum(other.cost.seconds for other in beside))
        neighbours = self._nodes.count(self._nodes[self._actors.index(actor)])
        return min(math.ceil(0.9 * share * len(self._actors)), neighbours)

    def run(self, tasks: Sequence[Task]) -> Iterator[Event]:
        """Run tasks of one kind, listed after their inputs. Those behind a failure are left unreported."""
        return self._on_ranks(tasks) if tasks[0].job.mpi else self._on_actors(tasks)

    def _on_actors(self, tasks: Sequence[Task]) -> Iterator[Event]:
        waiting, unmade, idle = list(tasks), {task.key for task in tasks}, list(self._actors)
        busy: dict[Any, tuple[Any, Task]] = {}
        while True:
            ready = (task for task in waiting if unmade.isdisjoint(task.inputs.values()))
            soon = [*islice(ready, len(self._actors))]
            while self.intact and idle and soon:
                task, actor = soon.pop(0), idle.pop()
                waiting.remove(task)
                threads = self._threads(actor, task, [*soon, *(other for _, other in busy.values())])
                busy[actor.execute.remote(task, threads)] = actor, task
                yield Event(task.key, "started")
            if not busy:
                return
            (finished,), _ = ray.wait(list(busy))
            actor, task = busy.pop(finished)
            idle.append(actor)
            try:
                event = ray.get(finished)
            except ray.exceptions.RayError as error:
                event = self._lost(task, error)
            if event.status == "done":
                unmade.remove(task.key)
            yield event

    def _on_ranks(self, tasks: Sequence[Task]) -> Iterator[Event]:
        unmade, failed = {task.key: task for task in tasks}, False
        try:
            for event in self._launch(tasks):
                if event.status == "done":
                    del unmade[event.key]
                failed |= event.status == "failed"
                yield event
        except (ray.exceptions.RayError, TimeoutError) as error:
            self.intact = False
            if unmade and not failed:
                yield self._lost(next(iter(unmade.values())), error)

    def _launch(self, tasks: Sequence[Task]) -> Iterator[Event]:
        """One actor of each node starts that node's ranks."""
        ranks = Counter(self._nodes[rank % len(self._nodes)] for rank in range(self._ranks))
        leaders = [self._actors[self._nodes.index(node)] for node in ranks]
        messages: Any = leaders[0].launch.remote(tasks, list(ranks.values()))
        proxies: list[Any] = []
        timeout = None
        while True:
            ready, _ = ray.wait([messages, *proxies], timeout=timeout)
            if not ready:
                raise TimeoutError("the ranks of one node have ended, and the others have not")
            if ready[0] is not messages:
                proxies.remove(ready[0])
                ray.get(ready[0])
                timeout = _LAST_WORDS_SECONDS
            elif (reference := next(iter(cast(Any, messages)), None)) is None:
                return
            elif isinstance(message := ray.get(reference), Event):
                yield message
            else:
                proxies.append(leaders[message.node].join.remote(message))

    def _lost(self, task: Task, error: Exception) -> Event:
        self.intact = False
        summary = "a Ray actor or node was lost; if memory ran out, use fewer --actors"
        return Event(task.key, "failed", str(error), summary)
