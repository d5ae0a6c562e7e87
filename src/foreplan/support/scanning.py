"""Run SQL over a table's rows, whole or in pieces, and mend the file if DuckDB cannot read it."""

import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import duckdb

from foreplan.support.arrays import Columns
from foreplan.support.errors import InputError
from foreplan.support.sources import Piece, Source, blank_sql

_READ_ERRORS = (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException)
PIECE_ERRORS = (*_READ_ERRORS, OSError, EOFError, zlib.error)


class ReadAgain(Exception):
    """A part showed that the table must be read another way, which is now settled: start over."""


class ReadWhole(Exception):
    """What a part means depends on the rest of the table."""


def unreadable(name: object, error: Exception) -> InputError:
    return InputError(f"{name}: cannot be read: {str(error).splitlines()[0]}")


class Scanner:
    name: str  # what messages call the table

    def __init__(self, source: Source) -> None:
        self.database = source.database
        self._source = source
        self._blank = blank_sql(len(source.columns))
        self.database.execute(f"CREATE VIEW filled AS FROM cells WHERE NOT ({self._blank})")

    def query(self, sql: str) -> Columns:
        """Run SQL over the view `filled`. A result column that holds NULL is a masked array."""
        try:
            return dict(self.database.execute(sql).fetchnumpy())  # type: ignore[arg-type]
        except _READ_ERRORS as error:
            if not self._source.recover():
                raise unreadable(self.name, error) from None
        return self.query(sql)

    def query_pieces(self, sql: Callable[[int, str], str]) -> int:
        """Run `sql(number, rows)` on each piece of the table, in threads, and return how many there are.

        DuckDB reads with one thread when a query looks at neighbouring rows; this wins the others
        back. Each piece but the first begins with the last row of the one before.
        """
        try:
            return self._run_pieces(
                lambda number, rows: sql(number, f"(FROM {rows} WHERE NOT ({self._blank}))"), {}
            )
        except PIECE_ERRORS as error:
            if not self._source.recover():
                raise unreadable(self.name, error) from None
        return self.query_pieces(sql)

    def _run_pieces(self, sql: Callable[[int, str], str], types: dict[str, str]) -> int:
        def run(number: int, piece: Piece) -> None:
            with piece as (database, rows):
                database.execute(sql(number, rows))

        threads = self.query("SELECT current_setting('threads') AS n")["n"].item()
        workers = min(4, threads)
        self.query("SET threads = 1")  # for each piece: DuckDB then does not prepare to share the work
        try:
            with ThreadPoolExecutor(workers) as pool:
                jobs: list[Future[None]] = []
                for number, piece in enumerate(self._source.pieces(types)):
                    jobs.append(pool.submit(run, number, piece))
                    if number >= workers:  # pieces are copies on disk, so few may wait
                        jobs[number - workers].result()
                return len([job.result() for job in jobs])
        finally:
            self.query(f"SET threads = {threads}")
