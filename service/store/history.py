"""The history of use, in SQLite: sums for each day, and a few events. It holds no signal."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from nervelane.pipelines.common import atomic
from nervelane.service.common.errors import StorageError
from nervelane.service.store.folder import Folder

FORMAT_VERSION = 1
MOST_BYTES = 40_000_000
"""Beyond this, the oldest days go."""

_Result = TypeVar("_Result")

_TABLES = f"""
BEGIN;
CREATE TABLE sums (
    pipeline TEXT, day TEXT, kind TEXT, name TEXT, count INTEGER, seconds REAL, total REAL,
    PRIMARY KEY (pipeline, day, kind, name)
) WITHOUT ROWID;
CREATE TABLE events (pipeline TEXT, day TEXT, kind TEXT, detail TEXT);
CREATE INDEX events_by_day ON events (pipeline, day, kind);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ADD = """
INSERT INTO sums VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
SET count = count + excluded.count, seconds = seconds + excluded.seconds, total = total + excluded.total
"""
_OWN = "WHERE pipeline = :pipeline AND day = days.day AND kind ="
_MEAN = "round(total / nullif(seconds, 0), 3)"
_TIMES = ", ".join(
    f"'{name}_s', (SELECT round(total(seconds), 1) FROM sums {_OWN} 'time' AND name = '{name}')"
    for name in ("worn", "asleep", "disarmed")
)
# SQLite writes the JSON, since it does so without the GIL.
_DAYS = f"""
SELECT json_group_array(json_object(
    'day', day, {_TIMES},
    'commands', (SELECT json_group_object(
        name, json_object('count', count, 'seconds', round(seconds, 1), 'mean_speed', {_MEAN})
    ) FROM sums {_OWN} 'command'),
    'rejections', (SELECT json_group_object(name, json_object('count', count, 'seconds', round(seconds, 1)))
        FROM sums {_OWN} 'rejection'),
    'faults_s', (SELECT json_group_object(name, round(seconds, 1)) FROM sums {_OWN} 'fault'),
    'drift', (SELECT {_MEAN} FROM sums {_OWN} 'drift'),
    'updates', (SELECT coalesce(sum(count), 0) FROM sums {_OWN} 'update'),
    'calibrations', (SELECT json_group_array(json(detail)) FROM events {_OWN} 'calibration'),
    'practice', (SELECT json_group_array(json(detail)) FROM events {_OWN} 'practice')
)) FROM (
    SELECT day FROM sums WHERE pipeline = :pipeline AND day BETWEEN :since AND :until
    UNION SELECT day FROM events WHERE pipeline = :pipeline AND day BETWEEN :since AND :until ORDER BY day
) AS days
"""


class Sum(NamedTuple):
    """What to add to a row. The row's mean is its `total` over its `seconds`."""

    pipeline: str
    day: str
    kind: str
    name: str
    times: int
    seconds: float
    total: float


class Event(NamedTuple):
    """A calibration, or a run of practice."""

    pipeline: str
    day: str
    kind: str
    detail: str
    """JSON."""


class HistoryStore:
    """Each call is one transaction, in a thread. Any can raise `StorageError`."""

    def __init__(self, data_dir: Path, most_bytes: int = MOST_BYTES) -> None:
        self.path, self._most_bytes = Folder(data_dir / "history", ".sqlite").path("use"), most_bytes
        self._turn = asyncio.Lock()

    async def add(self, sums: Iterable[Sum], events: Iterable[Event]) -> None:
        """Store these, and make room for them."""

        def work(database: sqlite3.Connection) -> None:
            database.executemany(_ADD, sums)
            database.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", events)
            oldest = "SELECT min(day) FROM (SELECT day FROM sums UNION ALL SELECT day FROM events)"
            while _used_bytes(database) > self._most_bytes and (day := _value(database, oldest)):
                for table in ("sums", "events"):
                    database.execute(f"DELETE FROM {table} WHERE day = ?", [day])

        await self._run(work)

    async def pipelines(self) -> list[str]:
        """Those that have a history, whether they still exist or not."""
        query = "SELECT pipeline FROM sums UNION SELECT pipeline FROM events ORDER BY 1"
        return await self._run(lambda database: [name for (name,) in database.execute(query)])

    async def days(self, pipeline: str, since: str, until: str) -> str:
        """A JSON list of the days that have anything, oldest first."""
        given = {"pipeline": pipeline, "since": since, "until": until}
        return await self._run(lambda database: str(database.execute(_DAYS, given).fetchone()[0]))

    async def delete(self, pipeline: str) -> None:
        """Its rows are overwritten on the disk too."""

        def work(database: sqlite3.Connection) -> None:
            for table in ("sums", "events"):
                database.execute(f"DELETE FROM {table} WHERE pipeline = ?", [pipeline])

        await self._run(work)

    async def _run(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        def in_thread() -> _Result:
            with self._opened() as database, database:
                return work(database)

        async with self._turn:
            return await asyncio.to_thread(in_thread)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.touch(atomic.PRIVATE_FILE)
            with contextlib.closing(sqlite3.connect(self.path)) as database:
                database.execute("PRAGMA secure_delete = ON")
                if (version := _value(database, "PRAGMA user_version")) == 0:
                    database.executescript(_TABLES)
                elif version != FORMAT_VERSION:
                    raise StorageError(f"{self.path} has format version {version}. Upgrade Nervelane.")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"Can't use the history in {self.path}: {error}. Free some space, or if the file is damaged, "
                "move it away."
            ) from None


def _value(database: sqlite3.Connection, query: str) -> object:
    return database.execute(query).fetchone()[0]


def _used_bytes(database: sqlite3.Connection) -> int:
    size, pages, free = (
        database.execute(f"PRAGMA {n}").fetchone()[0] for n in ("page_size", "page_count", "freelist_count")
    )
    return int(size * (pages - free))
