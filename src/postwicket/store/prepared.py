"""Statements that are built once and run often.

SQLAlchemy writes their SQL, for each dialect, and the driver then runs it directly: going through
SQLAlchemy's own execution costs several times what SQLite takes for an index lookup.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

Convert = Callable[[Any], Any]


class _Plan:
    def __init__(self, compiled: SQLCompiler) -> None:
        dialect = compiled.dialect
        self._compiled = compiled
        self._sql: dict[tuple[int, ...], str] = {}
        binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
        self._binds = [
            (name, bind.value, bind.expanding, bind.type.bind_processor(dialect))
            for name, bind in binds
        ]
        columns = getattr(compiled.statement, "selected_columns", ())
        readers = (column.type.result_processor(dialect, None) for column in columns)
        self._readers: list[tuple[int, Convert]] = [(i, r) for i, r in enumerate(readers) if r]

    def bind(self, values: Mapping[str, Any]) -> tuple[str, list[Any]]:
        arguments: list[Any] = []
        lengths: tuple[int, ...] = ()  # The SQL differs with the length of each IN list.
        for name, default, is_list, convert in self._binds:
            value = values.get(name, default)
            if is_list:
                arguments += value
                lengths += (len(value),)
            else:
                arguments.append(convert(value) if convert else value)
        if (sql := self._sql.get(lengths)) is None:
            sql = self._compiled.construct_expanded_state(dict(values)).statement
            if sum(lengths) <= 200:
                self._sql[lengths] = sql
        return sql, arguments

    def read(self, rows: list[Any]) -> Sequence[Any]:
        if self._readers:
            rows = list(map(list, rows))
            for i, convert in self._readers:
                for row in rows:
                    if row[i] is not None:
                        row[i] = convert(row[i])
        return rows


class Prepared:
    """Its rows are plain sequences."""

    def __init__(self, statement: sa.ClauseElement) -> None:
        self._statement = statement
        self._plans: dict[tuple[str, ...], _Plan] = {}

    def plan(self, dialect: sa.Dialect, values: Mapping[str, Any]) -> _Plan:
        key = (dialect.name, *values)  # An UPDATE sets the columns that the values name.
        if (plan := self._plans.get(key)) is None:
            compiled = self._statement.compile(dialect=dialect, column_keys=list(values))
            assert isinstance(compiled, SQLCompiler)
            plan = self._plans[key] = _Plan(compiled)
        return plan
