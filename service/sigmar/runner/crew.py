"""Ray actors in one placement group. They simulate, and launch MPI jobs on the CPUs that the group holds.

So Ray does all scheduling, and nothing holds one CPU while it waits for another.
"""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from sigmar.plan.budget import Workers
from sigmar.runner.launcher import launch
from sigmar_core.jobs.execute import execute, failure
from sigmar_core.jobs.task import Event, Task
from sigmar_core.parallel.world import Solo
from sigmar_core.products.store import Store


class Worker:
    def __init__(self, location: str, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        self.location = location

    def execute(self, task: Task) -> Event:
        try:
            return execute(Store(self.location), task, Solo())
        except Exception as error:
            return failure(task, error, "an actor")

    def launch(self, tasks: Sequence[Task], ranks: int, scratch: str) -> Iterator[Event]:
        yield from launch(self.location, tasks, ranks, scratch)


class Crew:
    def __init__(self, location: str, workers: Workers, environment: dict[str, str], scratch: str) -> None:
        group = ray.util.placement_group([{"CPU": 1}] * workers.actors, strategy="STRICT_PACK")
        actor: Any = ray.remote(num_cpus=1, max_restarts=-1)(Worker)
        self._ranks, self._scratch = workers.ranks, scratch
        self._actors = [
            actor.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle)).remote(
                location, environment
            )
            for bundle in range(workers.actors)
        ]

    def run(self, tasks: Sequence[Task]) -> Iterator[Event]:
        """Run tasks of one kind, listed after their inputs. Those behind a failure are left unreported."""
        return self._on_ranks(tasks) if tasks[0].job.mpi else self._on_actors(tasks)

    def _on_actors(self, tasks: Sequence[Task]) -> Iterator[Event]:
        waiting, unmade, idle = list(tasks), {task.key for task in tasks}, list(self._actors)
        busy: dict[Any, tuple[Any, Task]] = {}
        while True:
            ready = (task for task in list(waiting) if unmade.isdisjoint(task.inputs.values()))
            while idle and (task := next(ready, None)):
                waiting.remove(task)
                actor = idle.pop()
                busy[actor.execute.remote(task)] = actor, task
                yield Event(task.key, "started")
            if not busy:
                return
            (finished,), _ = ray.wait(list(busy))
            actor, task = busy.pop(finished)
            idle.append(actor)
            try:
                event = ray.get(finished)
            except ray.exceptions.RayError as error:
                event = _lost(task, error)
            if event.status == "done":
                unmade.remove(task.key)
            yield event

    def _on_ranks(self, tasks: Sequence[Task]) -> Iterator[Event]:
        done = 0
        try:
            for reference in self._actors[0].launch.remote(tasks, self._ranks, self._scratch):
                event = ray.get(reference)
                done += event.status == "done"
                yield event
        except ray.exceptions.RayError as error:
            if done < len(tasks):
                yield _lost(tasks[done], error)


def _lost(task: Task, error: Exception) -> Event:
    return Event(
        task.key, "failed", str(error), "a Ray actor was lost; if memory ran out, use fewer --actors"
    )
