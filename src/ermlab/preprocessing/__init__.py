"""From columns with gaps and text to a matrix of numbers, learned from training rows alone."""

from ermlab.preprocessing.columns import (
    Column,
    DateColumn,
    Kind,
    NumberColumn,
    TextColumn,
    TimeColumn,
    is_gap,
)
from ermlab.preprocessing.encoder import Encoder
from ermlab.preprocessing.schema import Schema

__all__ = [
    "Column",
    "DateColumn",
    "Encoder",
    "Kind",
    "NumberColumn",
    "Schema",
    "TextColumn",
    "TimeColumn",
    "is_gap",
]
