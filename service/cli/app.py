"""The `nervelane` command."""

import gc
import logging
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from nervelane.kernels.errors import MultilineError, NervelaneError
from nervelane.service.cli import (
    adapt,
    analyze,
    bridge,
    calibrate,
    clean,
    common,
    decompose,
    doctor,
    explain,
    history,
    importing,
    offline,
    record,
    scoring,
    serve,
    share,
    streams,
    study,
)
from nervelane.service.cli.bench import command as bench
from nervelane.service.cli.demo import command as demo


class _Command(TyperCommand):
    """`--background` takes all the files that follow it, as a shell's wildcard gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread, flag = list[str](), ""
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0]
            elif flag == "--background" and spread[-1] != flag:
                spread.append(flag)
            spread.append(word)
        return super().parse_args(ctx, spread)

    def invoke(self, ctx: Any) -> Any:
        if self.name == "compile" or (self.name != "serve" and ctx.params.get("backend") in ("auto", "cpu")):
            from nervelane.kernels.backends import compile_ahead

            compile_ahead()
        if self.name not in ("serve", "demo"):
            from nervelane.pipelines.common.settings import skip_descriptions

            gc.set_threshold(50_000)  # Collections would take a tenth of the imports' time.
            skip_descriptions()
        return super().invoke(ctx)


# Help is plain text, since importing rich to draw it would double its time.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

for command in (
    demo.demo,
    serve.serve,
    streams.streams,
    streams.play,
    streams.simulate,
    calibrate.calibrate,
    offline.inspect,
    offline.train,
    adapt.adapt,
    adapt.gestures,
    adapt.learn,
    share.share,
    scoring.evaluate,
    scoring.cross_validate,
    study.study,
    explain.explain,
    offline.predict,
    offline.export,
    clean.clean,
    decompose.decompose,
    importing.export_features,
    importing.import_model,
    record.record,
    record.replay,
    history.history,
    bench.bench,
    doctor.doctor,
    doctor.compile,
):
    app.command(cls=_Command)(command)
app.add_typer(analyze.app, name="analyze")
app.add_typer(bridge.app, name="bridge")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        common.say(version("nervelane"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Nervelane turns a live EEG or EMG stream into commands for a prosthesis or a BCI."""


def main() -> None:
    """Run a command. A user's mistake gets one message, and no traceback."""
    handler = logging.StreamHandler()
    handler.setFormatter(common.NoteFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("nervelane.kernels.backends").setLevel(logging.INFO)
    common.COMPILING.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    try:
        app()
    except NervelaneError as error:
        text = f"Error: {error}"
        for line in text.split("\n") if isinstance(error, MultilineError) else [text]:
            common.note(line)
        sys.exit(1)
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
