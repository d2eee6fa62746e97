"""How a saved model reads a table."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, Self

from ermlab.core.errors import InputError
from ermlab.core.limits import MAX_INPUTS
from ermlab.core.options import option
from ermlab.tables.columns import Column, is_missing
from ermlab.tables.dataset import Dataset
from ermlab.tables.encoding import VERSIONS, Encoder, learn_encoder
from ermlab.tables.screening import why_no_feature


@dataclass(frozen=True)
class Schema:
    """The name of the column that a model predicts, and the encoding of those that it reads.

    `na` holds the training table's own codes for missing values. `n_positions` is its number of
    columns if it had no header, `decimal_commas` says whether it had those, `percentages` names
    the columns that it wrote with %, and `currencies` pairs columns with their currency signs.
    """

    target: str
    encoder: Encoder
    na: tuple[str, ...] = ()
    n_positions: int | None = None
    decimal_commas: bool = False
    percentages: tuple[str, ...] = ()
    currencies: tuple[tuple[str, str], ...] = ()

    @property
    def inputs(self) -> list[str]:
        """The name of each input of the model, in order."""
        return self.encoder.inputs

    def to_dict(self) -> dict[str, Any]:
        labels = {cls: {"kind": cls.kind, "version": number} for cls, number in VERSIONS.items()}
        return {
            "target": self.target,
            "columns": [labels[type(column)] | asdict(column) for column in self.encoder.columns],
            "left_out": dict(self.encoder.left_out),
            "na": list(self.na),
            "n_positions": self.n_positions,
            "decimal_commas": self.decimal_commas,
            "percentages": list(self.percentages),
            "currencies": dict(self.currencies),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        columns, kinds = [], {(c.kind, k + 1): c for c, n in VERSIONS.items() for k in range(n)}
        for column in saved["columns"]:
            fields = {k: tuple(v) if isinstance(v, list) else v for k, v in column.items()}
            label = fields.pop("kind"), fields.pop("version")
            if label not in kinds:
                raise InputError(
                    f"Column {fields['name']!r} is of kind {label[0]!r}, version {label[1]}, which "
                    "this ermlab does not know. Upgrade ermlab."
                )
            columns.append(kinds[label](**fields))
        encoder = Encoder(tuple(columns), saved["left_out"])
        more = {name: saved[name] for name in ("n_positions", "decimal_commas") if name in saved}
        na, percentages = (tuple(saved.get(name, ())) for name in ("na", "percentages"))
        signs = tuple(dict(saved.get("currencies", ())).items())
        return cls(saved["target"], encoder, na, percentages=percentages, currencies=signs, **more)


def formats_of(columns: Collection[Column]) -> dict[str, Any]:
    """Return the fields of a `Schema` that say how these columns write their numbers."""
    signs = {column.name: column.number_format.sign for column in columns}
    return {
        "decimal_commas": any(column.number_format.mark == "," for column in columns),
        "percentages": tuple(name for name, sign in signs.items() if sign == "%"),
        "currencies": tuple((name, sign) for name, sign in signs.items() if sign.strip("%")),
    }


def learn_schema(data: Dataset) -> Schema:
    """Decide from training rows which columns are used, and how each is encoded."""
    used, left_out = [], dict(data.left_out)
    for name, column in data.features.items():
        is_insisted = name in data.insisted and not is_missing(column.values).all()
        if not is_insisted and (why := why_no_feature(name, column.values)):
            left_out[name] = why
        else:
            used.append(column)
    encoder = Encoder(tuple(map(learn_encoder, used)), left_out)
    _check_inputs(data, encoder)
    return Schema(
        data.target.name,
        encoder,
        na=tuple(data.origin.source.options.na),
        n_positions=data.origin.n_positions,
        **formats_of(used),
    )


def _check_inputs(data: Dataset, encoder: Encoder) -> None:
    if not encoder.columns:
        reasons = "".join(f" {c!r} is left out: {why}." for c, why in encoder.left_out.items())
        raise InputError(
            f"{data.origin} must have a usable column besides "
            f"{data.target.name!r}.{reasons[:1000]} It was read as {data.origin.description}."
        )
    if (n_inputs := len(encoder.inputs)) > MAX_INPUTS:
        widest = max(encoder.columns, key=lambda column: len(column.inputs))
        raise InputError(
            f"A model can have at most {MAX_INPUTS:,} inputs, with one for each category; "
            f"{data.origin} gives {n_inputs:,}, and {widest.name!r} alone {len(widest.inputs)}. "
            f"Choose fewer columns with {option('features')} or {option('drop')}."
        )
