"""ermlab export"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from ermlab.cli import options
from ermlab.cli.console import say
from ermlab.core.files import check_output
from ermlab.reports.terminal import spinner


class Dtype(StrEnum):
    float32 = "float32"
    float64 = "float64"


def export(
    file: options.ModelArgument,
    out: Annotated[Path, Option(metavar="X.onnx", help="The ONNX file to write.")],
    dense: Annotated[
        bool, Option("--dense", help="Use only Gemm and Relu, as verification tools need.")
    ] = False,
    dtype: Annotated[
        Dtype | None,
        Option(help="By default float32 if that holds the inputs, or what a saved network has."),
    ] = None,
) -> None:
    """Write a saved model as a ReLU network in ONNX, and say what each input of the graph is.

    Example: ermlab export price.safetensors --out price.onnx
    """
    with spinner("Exporting"):
        from ermlab.table_models.exporting import export_model

        check_output(out, file)
        lines = export_model(file, out, None if dtype is None else dtype.value, dense=dense)
    say(f"Wrote {out}", *lines)
