"""What the name of a column suggests about it."""

import re

from ermlab.tables.screening import is_named_like_an_identifier

_ENTITIES = (
    "account|author|case|client|customer|device|doc|document|employee|entity|household|item|member|"
    "participant|patient|person|player|question|session|speaker|student|subject|user"
)
_ENTITY = re.compile(
    rf"({_ENTITIES})( ?(id|no|nr|num|number|code|key|name))?|.*\b(uuid|guid|mrn)|row( ?(index|id))?"
)
_INSTANT = re.compile(r"ts|(.* )?(date|datetime|timestamp)")
_TIME = re.compile(r"t|time|hour|day|week|month|quarter|season|year|yr|period|step")


def suggests_entity(name: str) -> bool:
    """Return whether a name is like `patient`, `customer_no`, `userId` or caret's `rowIndex`."""
    return is_named_like_an_identifier(name) or bool(_ENTITY.fullmatch(words(name)))


def suggests_instant(name: str) -> bool:
    """Return whether a name is like `timestamp` or `order_date`."""
    return bool(_INSTANT.fullmatch(words(name)))


def suggests_time(name: str) -> bool:
    """Return whether a name is that of an instant, or like `day`, which may also be a duration."""
    return suggests_instant(name) or bool(_TIME.fullmatch(words(name)))


def words(name: str) -> str:
    """Return a name as lower-case words with blanks between."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
