"""Working backwards from the missing results to the tasks that make them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sigmar.catalog import records
from sigmar.manifest.resolve import Run
from sigmar.plan.graph import Graph
from sigmar_core.jobs.task import Cost, Task, digest
from sigmar_core.products import markers
from sigmar_core.products.store import Store


@dataclass(frozen=True)
class PlannedRun:
    run_id: str
    run: Run
    has_result: bool
    products: dict[str, str]  # of the first realization, by role
    fits: tuple[str, ...]  # one for each realization; empty if the result is there
    kept: frozenset[str]  # maps that must outlast the run
    todo: frozenset[str]


@dataclass(frozen=True)
class Plan:
    runs: tuple[PlannedRun, ...]
    todo: tuple[Task, ...]  # each after its inputs
    cached: tuple[Task, ...]  # stored products that stand in for work


def make_plan(runs: Iterable[Run], store: Store) -> Plan:
    """Reads the store's markers and writes nothing."""
    tasks: dict[str, Task] = {}
    stored: dict[str, bool] = {}
    retracted = markers.retracted(store)

    def missing(key: str) -> Iterator[str]:
        if key not in stored:
            stored[key] = markers.find(store, key) is not None
        if not stored[key]:
            for needed in tasks[key].inputs.values():
                yield from missing(needed)
            yield key

    planned: dict[str, PlannedRun] = {}
    by_sky: dict[str, list[str]] = {}
    for run in runs:
        graph, count = Graph(run, tasks), run.settings.realizations
        first = str(graph.key("fit"))
        # The first fit's key stands for the input files and the versions of all code behind the result.
        run_id = digest([run.settings.content(), first, records.SUMMARY_VERSION], 16)
        if run_id in planned:
            continue
        has_result = records.read_result(store, run_id) is not None
        keep_all, fits, kept, todo = run.settings.keep == "maps", [], set(), set()
        for realization in range(count if keep_all or retracted or not has_result else 1):
            fit = str(graph.key("fit", realization))
            upstream = _roles(tasks, fit).values()
            maps = [key for key in upstream if tasks[key].job.lifetime == "transient"]
            wanted = maps if keep_all or realization == 0 else []
            kept.update(wanted)
            if not has_result:
                fits.append(fit)
            # Reports read these, so they are made again after damage even if the result is there.
            lost = [k for k in (*upstream, fit) if k in retracted and tasks[k].job.lifetime != "transient"]
            needed = [key for target in [*wanted, *lost, *fits[-1:]] for key in missing(target)]
            todo.update(needed)
            # Work on one simulated sky stays together across a sweep, so that its maps can go early.
            by_sky.setdefault(maps[-1] if maps else fit, []).extend(needed)
        products = {"fit": first, **_roles(tasks, first)}
        planned[run_id] = PlannedRun(
            run_id, run, has_result, products, tuple(fits), frozenset(kept), frozenset(todo)
        )
    order = dict.fromkeys(key for group in by_sky.values() for key in group)
    cached = tuple(tasks[key] for key, found in stored.items() if found)
    return Plan(tuple(planned.values()), tuple(tasks[key] for key in order), cached)


def run_cost(run: Run) -> Cost:
    """Of one run in an empty store: its seconds of one core, largest process and bytes written."""
    tasks: dict[str, Task] = {}
    graph, count = Graph(run, tasks), run.settings.realizations
    graph.key("fit")
    first = len(tasks)
    graph.key("fit", min(1, count - 1))  # this adds only what each further realization costs
    costs = [(task.cost, 1 if place < first else count - 1) for place, task in enumerate(tasks.values())]
    return Cost(
        sum(cost.seconds * times for cost, times in costs),
        max(cost.memory for cost, _ in costs),
        sum(cost.disk * times for cost, times in costs),
    )


def _roles(tasks: dict[str, Task], key: str) -> dict[str, str]:
    """Everything upstream of a product by role, nearest first."""
    found = dict(tasks[key].inputs)
    for needed in tasks[key].inputs.values():
        found |= _roles(tasks, needed)
    return found
