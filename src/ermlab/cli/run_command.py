"""What `audit`, `certify` and `rank` do around their work: `--config`, `--out` and the output."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ermlab.cli import config
from ermlab.cli.command import Command
from ermlab.cli.console import clear_errors, say
from ermlab.core.files import home_expanded
from ermlab.core.options import command_line
from ermlab.reports import folder, pages
from ermlab.workflows.options import input_files

if TYPE_CHECKING:
    from ermlab.reports.report import Report


class RunCommand(Command):
    """The earlier run goes first, so that no refusal or crash leaves its verdict standing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given, settings = self._given(ctx, args), {}
        if given.get(getattr(self.get_help_option(ctx), "name", "")):  # Its name varies with Click.
            return super().parse_args(ctx, args)
        with clear_errors():
            try:
                if "config" in given:
                    path = home_expanded(given["config"])
                    settings = config.salvage(path)  # In case it cannot be read as a whole.
                    settings = config.read(path)
                    args = [*config.as_arguments(settings, path, self.params, given), *args]
                rest = super().parse_args(ctx, args)
                self._check_folder(ctx.params)
            finally:
                out = given.get("out", settings.get("out", settings.get("--out")))
                if isinstance(out, str):
                    folder.remove_run(home_expanded(out), _paths([*args, *settings.values()]))
        return rest

    def _given(self, ctx: Any, args: list[str]) -> dict[str, Any]:
        """Return the options on the command line, as far as any mistake lets them be read."""
        lenient = type(ctx)(self, resilient_parsing=True, ignore_unknown_options=True)
        found = self.make_parser(lenient).parse_args(list(args))[0]
        return {name: v for name, v in found.items() if isinstance(v, str | bool | list | tuple)}

    def _check_folder(self, options: dict[str, Any]) -> None:
        if options["out"] is None:
            return
        names = folder.file_names(folder.STEMS[str(self.name)])
        if options.get("include_rows") and options.get("twins"):
            names += folder.NETWORKS
        folder.check_run(home_expanded(options["out"]), names, input_files(options))


def deliver(
    result: "Report",
    start: Sequence[object],
    options: dict[str, Any],
    out: Path | None,
    *,
    as_json: bool,
    verbose: bool,
) -> None:
    """Save and print a result, with the command that repeats it. `start` is its first words."""
    seed = {"random_state": result.seed} if result.seed else {}
    result = replace(result, command=command_line(start, options | seed | {"out": out}))
    if out is not None:
        result.save(out)
    if as_json:
        print(pages.as_json(result.to_dict()).decode(), end="")
        return
    result.show(verbose=verbose)
    if out is not None:
        say("", f"Wrote {out / result.file_name}.html, with JSON, Markdown and JUnit.")


def _paths(words: Iterable[Any]) -> list[Path]:
    """Return every path that these words could name, since a mistake may hide which are inputs."""
    texts = [word for word in words if isinstance(word, str) and "\0" not in word]
    return [home_expanded(part) for word in texts for part in (word, word.partition("=")[2])]
