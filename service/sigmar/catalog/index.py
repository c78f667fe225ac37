"""The catalog: an SQLite index of the runs in a store."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sigmar.catalog import filters, records
from sigmar.catalog.records import Record
from sigmar.catalog.table import REVISION, SHOWN, runs
from sigmar.errors import BadInput, suggestion
from sigmar.stores import Location, open_store

Row = dict[str, Any]

FILE_NAME = "catalog.sqlite"
_SHORTEST_PREFIX = 4


class Catalog:
    """The runs in a store. Rows are dictionaries, ready for `pandas.DataFrame`."""

    def __init__(self, store: Location = None) -> None:
        self.store = open_store(store)
        # A store that does not exist has an empty catalog, and looking at it makes no files.
        database = str(self.store.folder / FILE_NAME) if self.store.exists else ":memory:"
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=database),
            connect_args={"timeout": 60},
            poolclass=sa.NullPool if self.store.exists else sa.StaticPool,
        )
        try:
            self._migrate()
        except sa.exc.DatabaseError as error:
            raise BadInput(
                f"{database} cannot be used ({error.orig}); `sigmar reindex` rebuilds it"
            ) from None

    def _migrate(self) -> None:
        def revision(connection: sa.Connection) -> str | None:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.execute(sa.text("SELECT version_num FROM alembic_version")).scalar()

        with self._engine.begin() as connection:
            if revision(connection) == REVISION:
                return
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # one process migrates, and the others wait
            found = revision(connection)
            if found and found > REVISION:
                raise BadInput(
                    f"the catalog in {self.store.folder} is from a newer sigmar; upgrade to open it"
                )
            from alembic import command, config

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option(
                "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
            )
            command.upgrade(settings, "head")
            if found is None:
                self._insert(connection, records.labels(self.store))

    @classmethod
    def rebuild(cls, store: Location = None) -> "Catalog":
        """Throw the index away, whatever its state, and make it again from the store's records."""
        opened = open_store(store)
        if opened.exists:
            (opened.folder / FILE_NAME).unlink(missing_ok=True)
        return cls(store)

    def add(self, labels: Sequence[Record]) -> list[Row]:
        """Record that runs were submitted under these labels, and index them with their results."""
        for label in labels:
            records.write_label(self.store, label)
        with self._engine.begin() as connection:
            return self._insert(connection, labels)

    def _insert(self, connection: sa.Connection, labels: Iterable[Record]) -> list[Row]:
        rows = []
        for label in labels:
            result = records.read_result(self.store, label["run_id"])
            known = {**label, **(result["row"] if result else {})}
            known["status"] = "done" if result and not label["error"] else "failed"
            rows.append({column.name: known.get(column.name) for column in runs.columns})
        if rows:
            same = sa.and_(runs.c.run_id == sa.bindparam("run_id"), runs.c.name == sa.bindparam("name"))
            connection.execute(
                runs.delete().where(same), [{k: row[k] for k in ("run_id", "name")} for row in rows]
            )
            connection.execute(runs.insert(), rows)
        return [{column.name: row[column.name] for column in SHOWN} for row in rows]

    def query(
        self, where: str | Sequence[str] = (), sort: str | None = None, limit: int | None = None
    ) -> list[Row]:
        """Runs that meet all conditions, such as "sigma_r<1e-3" or "cleaning.nside_beta=16", oldest first.

        `sort` is a key, with "-" before it for descending order. A run that has several names appears
        once, under its latest, unless a condition is on the name.
        """
        with self._engine.connect() as connection:
            if not connection.execute(sa.select(runs.c.run_id).limit(1)).first():
                return []
            statement, by_name = sa.select(*SHOWN), False
            for text in [where] if isinstance(where, str) else where:
                found = filters.conditions(connection, text)
                statement = statement.where(*found.values())
                by_name |= any(key == "name" for key, _ in found)
            if not by_name:
                other = runs.alias()
                newer = sa.exists().where(
                    other.c.run_id == runs.c.run_id, other.c.submitted > runs.c.submitted
                )
                statement = statement.where(~newer)
            first = [filters.ordering(connection, sort)] if sort else []
            statement = statement.order_by(*first, runs.c.submitted, runs.c.position).limit(limit)
            return [dict(row) for row in connection.execute(statement).mappings()]

    def select(self, wanted: str) -> list[Row]:
        """The runs of the latest submission with this name, or the run whose id starts like this."""
        latest = sa.select(sa.func.max(runs.c.submitted)).where(runs.c.name == wanted).scalar_subquery()
        named = (
            sa.select(runs).where(runs.c.name == wanted, runs.c.submitted == latest).order_by(runs.c.position)
        )
        by_id = (
            sa.select(runs)
            .where(runs.c.run_id.startswith(wanted, autoescape=True))
            .order_by(runs.c.submitted)
        )
        with self._engine.connect() as connection:
            if rows := [dict(row) for row in connection.execute(named).mappings()]:
                return rows
            if len(wanted) >= _SHORTEST_PREFIX:
                rows = list(
                    {row["run_id"]: dict(row) for row in connection.execute(by_id).mappings()}.values()
                )
            if len(rows) > 1:
                raise BadInput(f"{len(rows)} run ids start with `{wanted}`; give more of it")
            if not rows:
                names = connection.execute(sa.select(runs.c.name).distinct().limit(20)).scalars().all()
                cure = suggestion(wanted, names) if names else "it holds no runs; check --store"
                raise BadInput(f"no run id or name `{wanted}` in {self.store.folder}; {cure}")
            return rows

    def one(self, wanted: str) -> Row:
        """The single run that a name or id stands for."""
        rows = self.select(wanted)
        if len(rows) > 1:
            listed = "\n".join(f"  {row['run_id']}  {row['params']}" for row in rows[:20])
            raise BadInput(f"`{wanted}` is a sweep of {len(rows)} runs; give the id of one:\n{listed}")
        return rows[0]

    def result(self, row: Row) -> Record:
        """The stored record of a finished run: its `row`, `manifest`, `products`, `fits` and `versions`."""
        result = records.read_result(self.store, row["run_id"])
        if result is None:
            raise BadInput(f"run {row['run_id']} has no result ({row['error']}); run its manifest again")
        return result
