"""Prepare docstrings for mkdocstrings. mkdocs.yml loads this as an extension of Griffe.

NumPy's style lets one entry describe several names, as in ``degree, coef0 : int, float``. Griffe
would give all of them the type and default of the first. So entries become plain Markdown lists.
"""

import inspect
import pkgutil
import re
from typing import Any

import griffe

import ermlab

SECTION = re.compile(
    r"^(Parameters|Attributes|Returns)\n-{3,}\n(.*?)(?=^\w[\w ]*\n-{3,}$|\Z)",
    re.MULTILINE | re.DOTALL,
)


def as_list(section: re.Match[str]) -> str:
    title, entries = section.groups()
    items = []
    for entry in re.split(r"\n+(?=\S)", entries.strip()):
        head, _, meaning = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        item = f"- **`{names}`**"
        if kind:
            item += f" ({kind})"
        if meaning:
            item += f": {' '.join(meaning.split())}"
        items.append(item)
    return f"**{title}**\n\n" + "\n".join(items) + "\n\n"


def link_public_name(code: re.Match[str]) -> str:
    is_public = code[1] in ermlab.__all__ and callable(getattr(ermlab, code[1]))
    return f"[{code[0]}][ermlab.{code[1]}]" if is_public else code[0]


def add_declared_options(function: griffe.Function) -> None:
    """Give a function the signature and the docstring that `takes_options` makes at run time."""
    made = pkgutil.resolve_name(function.path)
    function.docstring.value = inspect.getdoc(made)
    function.parameters = griffe.Parameters(
        *(
            griffe.Parameter(
                p.name,
                kind=griffe.ParameterKind[p.kind.name.lower()],
                default=None if p.default is p.empty else repr(p.default),
            )
            for p in inspect.signature(made).parameters.values()
        )
    )


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.is_function and any("takes_options" in str(d.value) for d in obj.decorators):
            add_declared_options(obj)
        if obj.docstring:
            text = SECTION.sub(as_list, obj.docstring.value)
            text = re.sub(r"(?<!`)`(\w+)`(?!`)", link_public_name, text)
            text = re.sub(r"\bdocs/([\w-]+\.md)", r"[\g<0>](../\1)", text)
            # The star of f* is no emphasis. Code, between backticks, stays as it is.
            text = re.sub(r"(`+.*?`+)|\bf\*", lambda found: found[1] or r"f\*", text)
            obj.docstring.value = text
