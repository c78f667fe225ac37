"""Crews that submissions take turns at.

A turn is a bounded share of a batch. Users go round in turn, and so do the submissions of each user, so a
long sweep cannot starve a short run. A task is claimed while it runs and looked up in the store before,
so submissions that overlap make each product once.
"""

import math
import queue
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Protocol

from sigmar_core.jobs.task import Event, Task
from sigmar_core.products import markers
from sigmar_core.products.store import Store

Events = Generator[Event, None, None]


class Crew(Protocol):
    size: int  # CPUs

    def run(self, tasks: Sequence[Task], stop: threading.Event) -> Events: ...
    def close(self) -> None: ...


class Stopped(Exception):
    """The ticket's holder was told to stop."""


@dataclass(eq=False)
class Ticket:
    """A submission's place in the round."""

    user: str = ""
    stop: threading.Event = field(default_factory=threading.Event)
    last_turn: float = 0.0


class Pool:
    def __init__(self, store: Store, crews: Sequence[Crew], turn_seconds: float = math.inf) -> None:
        self._store, self._crews, self._turn_seconds = store, crews, turn_seconds
        self._idle = dict.fromkeys(crews, 0.0)  # since when; the last is the one used most recently
        self._claimed: set[str] = set()
        self._waiting: dict[Ticket, tuple[Sequence[Task], queue.SimpleQueue[Any]]] = {}
        self._last_turns: dict[str, float] = {}
        self._lock = threading.Lock()

    def run(self, tasks: Sequence[Task], ticket: Ticket) -> Events:
        """Wait for a turn, and run as much of a batch as fits in it. The rest is left unreported."""
        parts = self._turn(tasks, ticket)
        if len(parts) == 1:
            yield from self._run_part(*parts[0], ticket.stop)
        else:
            yield from self._run_parts(parts, ticket.stop)

    def close(self, idle_seconds: float = 0.0) -> None:
        """Let go of the crews that have been idle this long, so that a cluster can shrink."""
        with self._lock:
            for crew, since in self._idle.items():
                if time.monotonic() - since >= idle_seconds:
                    crew.close()

    def _turn(self, tasks: Sequence[Task], ticket: Ticket) -> list[tuple[Crew, list[Task]]]:
        granted: queue.SimpleQueue[Any] = queue.SimpleQueue()
        with self._lock:
            self._waiting[ticket] = tasks, granted
            self._grant()
        while True:
            if ticket.stop.is_set():
                with self._lock:
                    if self._waiting.pop(ticket, None):
                        raise Stopped
                for part in granted.get():
                    self._release(*part)
                raise Stopped
            try:
                return granted.get(timeout=0.25)
            except queue.Empty:
                continue

    def _grant(self) -> None:
        """Give the idle crews to those who have waited longest. The caller holds the lock."""
        for ticket in sorted(self._waiting, key=lambda t: (self._last_turns.get(t.user, 0), t.last_turn)):
            if not self._idle:
                return
            tasks, granted = self._waiting[ticket]
            parts: list[tuple[Crew, list[Task]]] = []
            count = max(len(self._idle) // len(self._waiting), 1)
            even = sum(task.cost.seconds for task in tasks) / count if count > 1 else math.inf
            budget = min(self._turn_seconds * self._crews[0].size, even)
            while len(parts) < count and (part := self._claim(tasks, budget)):
                parts.append((self._idle.popitem()[0], part))
            if parts:
                ticket.last_turn = self._last_turns[ticket.user] = time.monotonic()
                del self._waiting[ticket]
                granted.put(parts)

    def _claim(self, tasks: Sequence[Task], budget: float) -> list[Task]:
        """The first tasks that nobody is making, and that wait on nothing outside the part."""
        part: list[Task] = []
        elsewhere: set[str] = set()
        for task in tasks:
            if task.key in self._claimed or not elsewhere.isdisjoint(task.inputs.values()):
                elsewhere.add(task.key)
                continue
            # However long its tasks are, a turn has one for each actor.
            if budget <= 0 and len(part) >= (1 if task.job.mpi else self._crews[0].size):
                break
            part.append(task)
            budget -= task.cost.seconds
        self._claimed.update(task.key for task in part)
        return part

    def _release(self, crew: Crew, part: list[Task]) -> None:
        with self._lock:
            self._claimed.difference_update(task.key for task in part)
            self._idle[crew] = time.monotonic()
            self._grant()

    def _run_part(self, crew: Crew, part: list[Task], stop: threading.Event) -> Events:
        try:
            stored = self._store.each(lambda task: bool(markers.find(self._store, task.key)), part)
            for task, found in zip(part, stored, strict=True):
                if found:
                    yield Event(task.key, "done", "found in the store")
            if todo := [task for task, found in zip(part, stored, strict=True) if not found]:
                with closing(crew.run(todo, stop)) as events:
                    yield from events
        finally:
            self._release(crew, part)

    def _run_parts(self, parts: list[tuple[Crew, list[Task]]], stop: threading.Event) -> Events:
        messages: queue.SimpleQueue[Event | Exception | None] = queue.SimpleQueue()
        abandoned = threading.Event()

        def follow(crew: Crew, part: list[Task]) -> None:
            try:
                for event in self._run_part(crew, part, abandoned):
                    messages.put(event)
                messages.put(None)
            except Exception as error:
                messages.put(error)

        threads = [threading.Thread(target=follow, args=part, daemon=True) for part in parts]
        for thread in threads:
            thread.start()
        try:
            running = len(threads)
            while running and not stop.is_set():
                try:
                    message = messages.get(timeout=0.25)
                except queue.Empty:
                    continue
                if isinstance(message, Exception):
                    raise message
                if message:
                    yield message
                else:
                    running -= 1
        finally:
            abandoned.set()
            for thread in threads:
                thread.join()
