"""From columns with gaps and text to a matrix of numbers, learned from training rows alone."""

from ermlab.preprocessing.encoder import Encoder, NumberColumn, TextColumn

__all__ = ["Encoder", "NumberColumn", "TextColumn"]
