"""Keeping one errand going for each unfinished submission in the queue."""

import logging
import threading
import time

import sqlalchemy as sa

from sigmar import database
from sigmar.server.errand import Errand, Means
from sigmar.server.leader import Leadership

_TICK_SECONDS = 0.5
_FAREWELL_SECONDS = 15.0

logger = logging.getLogger(__name__)


class Dispatcher(threading.Thread):
    def __init__(self, means: Means, idle_seconds: float) -> None:
        super().__init__(name="dispatcher", daemon=True)
        self._means, self._idle_seconds = means, idle_seconds
        self._leadership = Leadership(means.queue.engine)
        self._woken, self._ending = threading.Event(), threading.Event()
        self.errands: dict[str, Errand] = {}

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        """Stop all work. The queue keeps it for the next start."""
        self._ending.set()
        self.wake()
        self.join(_FAREWELL_SECONDS)

    def run(self) -> None:
        last_fault = None
        try:
            while not self._ending.is_set():
                self._woken.clear()
                try:
                    self._tick()
                    last_fault = None
                except sa.exc.SQLAlchemyError as error:
                    if (fault := database.fault(error)) != last_fault:
                        logger.warning("the queue cannot be used: %s", last_fault := fault)
                self._means.workforce.close(self._idle_seconds)
                self._woken.wait(_TICK_SECONDS)
        finally:
            deadline = time.monotonic() + _FAREWELL_SECONDS - 5
            for errand in self.errands.values():
                errand.ticket.stop.set()
            for errand in self.errands.values():
                errand.join(max(deadline - time.monotonic(), 0))
            self._means.workforce.close()
            self._leadership.release()

    def _tick(self) -> None:
        queue = self._means.queue
        # Before the queue is read, or one that ends in between would be started again.
        self.errands = {id: errand for id, errand in self.errands.items() if errand.is_alive()}
        wanted = queue.open_ids() if self._leadership.held() else []
        for id in self.errands.keys() - wanted:
            self.errands[id].ticket.stop.set()
        for id in wanted:
            if id not in self.errands:
                self.errands[id] = Errand(queue.status(id), self._means)
                self.errands[id].start()
        for id in wanted:
            if (errand := self.errands[id]).changed:
                errand.changed = False
                queue.update(id, **errand.state())
