"""`--config FILE`: a command's options in TOML, turned into the flags that they stand for."""

import difflib
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from ermlab.core.errors import InputError
from ermlab.core.files import home_expanded
from ermlab.workflows.options import MODEL_SUFFIXES, AuditOptions, RankOptions, SignOffOptions

_OPTIONS = RankOptions, AuditOptions, SignOffOptions
_FIELDS = {f.name: f.type for options in _OPTIONS for f in fields(options)}
_KINDS = {name: get_args(declared)[1].kind for name, declared in _FIELDS.items()}
_KINDS |= {"table": Path, "data": Path, "out": Path, "verbose": bool, "json": bool}
# What to write, by an option's name or else by its kind.
_WANTED: dict[Any, str] = {
    "threshold": "a number, or like { new = 0.5, old = 0.3 }",
    "range": "like { age = [0, 120] }",
    bool: "true or false",
    int: "a whole number",
    float: "a number, without quotes",
    tuple[float, float]: "two numbers, like [0, 100]",
    list[str]: "text in quotes, or a list of such",
}


def read(path: Path) -> dict[str, Any]:
    """Return a file's options. Its relative paths start at its own folder."""
    try:
        found = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"--config {path} cannot be read: {error.strerror}. Check the path."
        ) from None
    except ValueError as error:
        raise InputError(
            f'--config must be TOML, with lines like target = "price"; {path} is not. {error}.'
        ) from None
    return _with_full_paths(found, path)


def salvage(path: Path) -> dict[str, Any]:
    """Return the options in those lines of a file that can be read, whatever is wrong with it."""
    found: dict[str, Any] = {}
    with suppress(OSError):
        for line in path.read_text("utf-8-sig", errors="replace").splitlines():
            with suppress(ValueError):
                found |= tomllib.loads(line)
    return _with_full_paths(found, path)


def as_arguments(
    config: Mapping[str, Any], path: Path, parameters: Sequence[Any], overridden: Collection[str]
) -> list[str]:
    """Return the words for a command with these `parameters`. Those `overridden` have none."""
    known, keys, words = _spellings(parameters), dict[str, str](), []
    for key, value in config.items():
        if (spelled := _plain(key)) not in known:
            raise InputError(f"{path} has the unknown key {key!r}. {_hint(spelled, value, known)}")
        parameter, flag = known[spelled]
        if (earlier := keys.setdefault(parameter.name, key)) != key:
            raise InputError(f"{earlier} and {key} in {path} are one option. Keep one of them.")
        if (own := _words(parameter, flag, value)) is None:
            wanted = _WANTED.get(parameter.name, _WANTED.get(_KINDS[parameter.name]))
            raise InputError(
                f"{key} in {path} must be {wanted or 'text in quotes'}; got {value!r}."
            )
        words += [] if parameter.name in overridden else own
    return words


def _with_full_paths(config: dict[str, Any], path: Path) -> dict[str, Any]:
    def full(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [full(key, one) for one in value]
        is_path = isinstance(value, str) and _is_path(_plain(key), value)
        return str(path.parent / home_expanded(value)) if is_path else value

    return {key: full(key, value) for key, value in config.items()}


def _is_path(key: str, value: str) -> bool:
    if key in ("model", "against"):
        return not MODEL_SUFFIXES.isdisjoint(Path(value.lower()).suffixes)
    return _KINDS.get(key) is Path and value != "-"


def _plain(key: str) -> str:
    return key.lstrip("-").replace("-", "_")


def _spellings(parameters: Sequence[Any]) -> dict[str, tuple[Any, str]]:
    """Return the parameter and the flag of each key: a name in Python, or a flag's own spelling."""
    known = {}
    for parameter in (one for one in parameters if one.name != "config"):
        known[parameter.name] = parameter, parameter.opts[0]
        known |= {_plain(f): (parameter, f) for f in (*parameter.opts, *parameter.secondary_opts)}
    return known | {"data": known["table"]}


def _hint(key: str, value: Any, known: Collection[str]) -> str:
    if alike := difflib.get_close_matches(key.lower(), known, n=1):
        return f"Did you mean {alike[0]!r}?"
    if isinstance(value, dict):
        return "Write the options at the top of the file, under no [heading]."
    return "This command's --help lists its options."


def _words(parameter: Any, flag: str, value: Any) -> list[str] | None:
    """Return the words for one option, or None if its value has the wrong type."""
    name, kind = parameter.name, _KINDS[parameter.name]
    if kind is bool:
        opposite = [one for one in (*parameter.opts, *parameter.secondary_opts) if one != flag]
        return ([flag] if value else opposite) if isinstance(value, bool) else None
    if kind == tuple[float, float]:
        return [flag, *map(str, value)] if _is_pair(value) else None
    takes_several = kind == list[str] or parameter.nargs == -1
    values = value if isinstance(value, list) and takes_several else [value]
    if isinstance(value, dict) and name in ("threshold", "range"):
        values = list(_entries(value, are_pairs=name == "range"))
    if not all(_fits(name, one) for one in values):
        return None
    return [str(one) if name == "table" else f"{flag}={one}" for one in values]


def _entries(table: Mapping[str, Any], *, are_pairs: bool) -> Iterator[str | None]:
    """Yield NAME=NUMBER or NAME=LOW:HIGH for each key, and None for a wrong value."""
    for name, value in table.items():
        if are_pairs:
            yield f"{name}={value[0]}:{value[1]}" if _is_pair(value) else None
        else:
            yield f"{name}={value}" if _is_number(value) else None


def _fits(name: str, value: Any) -> bool:
    """Return whether an option takes this single value."""
    if (kind := _KINDS[name]) in (int, float):
        return type(value) in (int, kind)
    if isinstance(value, bool):
        return name == "positive"
    return isinstance(value, str) or (_is_number(value) and _takes_numbers(name))


def _takes_numbers(name: str) -> bool:
    """Return whether an option that is text as a flag may be a number in Python, like a label."""
    if _KINDS[name] is Path or name in ("model", "metric", "metrics", "loss"):
        return False
    in_python = get_args(_FIELDS[name])[0]
    return in_python is Any or not {int, float}.isdisjoint(get_args(in_python))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_number, value))
