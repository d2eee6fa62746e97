"""From columns with gaps and text to a matrix of numbers, learned from training rows alone."""

from ermlab.preprocessing.encoder import Encoder, NumberColumn, TextColumn
from ermlab.preprocessing.schema import Schema

__all__ = ["Encoder", "NumberColumn", "Schema", "TextColumn"]
