"""Which columns of a table are features, and reading the same ones from another table."""

from collections.abc import Sequence
from dataclasses import dataclass

from ermlab.core import text
from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.limits import MOST_INPUTS
from ermlab.io.tables import Table
from ermlab.preprocessing import (
    Column,
    DateColumn,
    Encoder,
    Kind,
    NumberColumn,
    Schema,
    TextColumn,
    TimeColumn,
    is_gap,
)
from ermlab.preprocessing.screening import why_no_feature
from ermlab.studies.tabular.target import Task


@dataclass(frozen=True)
class Roles:
    """What the flags of these names say about a table's columns."""

    target: str
    task: Task | None = None
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    group: str | None = None

    def unwanted(self, table: Table) -> dict[str, str]:
        """Return the columns that the flags rule out, with the reason."""
        target, chosen = table.choose(self.target), table.choose_all(self.features)
        reasons = dict.fromkeys(table.choose_all(self.drop), "--drop names it")
        if self.group is not None:
            reasons[table.choose(self.group)] = "it names the groups"
        if clash := [name for name in chosen if name == target or name in reasons]:
            raise InputError(
                f"--features must not name the target, the groups or what --drop names; got "
                f"{clash[0]!r}. Leave it out of one."
            )
        others = [name for name in table.names if chosen and name not in chosen]
        reasons = dict.fromkeys(others, "--features does not name it") | reasons
        return {name: why for name, why in reasons.items() if name != target}


def learn_schema(table: Table, roles: Roles) -> Schema:
    """Decide from the rows of `table` which columns are used, and how each is encoded."""
    target, left_out = table.choose(roles.target), roles.unwanted(table)
    columns = []
    for name in table.names:
        if name == target or name in left_out:
            continue
        values = table.column(name, kind := table.kind(name))
        is_wanted = (roles.features or name in table.as_text) and not is_gap(values).all()
        if not is_wanted and (why := why_no_feature(name, values)):
            left_out[name] = why
        else:
            columns.append(_learn(table, name, kind, values))
    if table.grid.n_unnamed:
        left_out[text.count(table.grid.n_unnamed, "unnamed column")] = "no name, like a row index"
    _check_inputs(table, target, columns, left_out)
    return Schema(
        target,
        Encoder(tuple(columns), left_out),
        na=tuple(table.grid.source.reading.na),
        n_positions=None if table.grid.has_header else len(table.names),
    )


def as_in_training(table: Table, schema: Schema) -> Table:
    """Return a table whose columns go by the same positions as those that a model was fitted on."""
    width, names = schema.n_positions, table.names
    if width is None or table.grid.has_header or len(names) == width:
        return table
    if len(names) != width - 1:
        raise InputError(
            f"Without a header, a table must have the {width} columns of the training table, or "
            f"all but the target; {table.path} has {len(names)}. Add or remove columns."
        )
    return table.with_a_place_for(schema.target)


def read_columns(table: Table, encoder: Encoder) -> dict[str, Array]:
    """Return the columns that `encoder` needs, found by name and read as in training."""
    return {column.name: read_column(table, column) for column in encoder.columns}


def read_column(table: Table, column: Column) -> Array:
    name = table.find(column.name)
    if isinstance(column, TextColumn):
        return table.spelled(name)  # A gap is none of its categories, however it is spelled.
    return table.column(name, column.kind, column.order if isinstance(column, DateColumn) else None)


def _learn(table: Table, name: str, kind: Kind, values: Array) -> Column:
    if kind == "text":
        return TextColumn.learn(name, values)
    if kind == "date":
        return DateColumn.learn(name, values, order=table.spelling.date_order(name, None))
    return (TimeColumn if kind == "time" else NumberColumn).learn(name, values)


def _check_inputs(
    table: Table, target: str, columns: Sequence[Column], left_out: dict[str, str]
) -> None:
    if not columns:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in left_out.items())
        raise InputError(
            f"{table.path} must have a usable column besides {target!r}.{reasons[:1000]} It was "
            f"read as {table.grid.description}."
        )
    if (n_inputs := sum(len(column.inputs) for column in columns)) > MOST_INPUTS:
        widest = max(columns, key=lambda column: len(column.inputs))
        raise InputError(
            f"A model can have at most {MOST_INPUTS:,} inputs, with one for each category; "
            f"{table.path} gives {n_inputs:,}, and {widest.name!r} alone {len(widest.inputs)}. "
            "Choose fewer columns with --features or --drop."
        )
