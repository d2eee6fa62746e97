"""What all figures share."""

from typing import Any

# Distinct with any kind of colour blindness.
BLUE, RED, GREY = "#0072b2", "#d55e00", "#444444"
COLOURS = BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", GREY

# For text that may come from the user's data, in which $ and _ are ordinary characters.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
