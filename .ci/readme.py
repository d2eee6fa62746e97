"""Put the README in place of the line ``<!-- README.md -->``, with links that work in the site.

mkdocs.yml loads this as an extension of Python-Markdown. The README's paths start at the root of
the repository, as a code host needs, and the site's start at docs/.
"""

import re
from pathlib import Path

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor

README = Path(__file__).resolve().parents[1] / "README.md"
MARK = "<!-- README.md -->"
# Only HTML can set a picture's width on a code host. The site's style sheet sets its own.
PICTURE = re.compile(r'<a href="([^"]+)"><img src="([^"]+)"[^>]* alt="([^"]+)"></a>')
OUTSIDE_THE_SITE = re.compile(r"\[([^\]]+)\]\((?!docs/|#|\w+:)([^)]+)\)")


def for_the_site(text: str) -> str:
    """Return the text with paths from docs/. A file that the site lacks is named, not linked."""
    text = PICTURE.sub(r"[![\3](\2)](\1)", text)
    return OUTSIDE_THE_SITE.sub(r"\1 (`\2`)", text).replace("](docs/", "](")


class Includer(Preprocessor):
    def run(self, lines: list[str]) -> list[str]:
        if MARK not in lines:
            return lines
        at = lines.index(MARK)
        included = for_the_site(README.read_text("utf-8")).splitlines()
        return [*lines[:at], *included, *lines[at + 1 :]]


class Readme(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(Includer(md), "readme", 40)  # Before anything reads the text.
