"""The flags that commands share. They follow kubectl's."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


ConfigPath = Annotated[
    Path | None, typer.Option("--config", "-c", envvar="GCD_CONFIG", help="The file of policies.")
]
Kubeconfig = Annotated[
    str | None,
    typer.Option("--kubeconfig", help="By default $KUBECONFIG, ~/.kube/config or the Pod's."),
]
Context = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="The objects' namespace.")]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Every namespace, which is the default.")
]
Output = Annotated[
    Format, typer.Option("--output", "-o", case_sensitive=False, help="The output format.")
]
ExitCode = Annotated[bool, typer.Option("--exit-code", help="Exit with 3 if there are findings.")]
Timeout = Annotated[str, typer.Option(metavar="DURATION", help="How long to wait for each kind.")]
Filenames = Annotated[
    list[str] | None,
    typer.Option(
        "--filename",
        "-f",
        metavar="PATH",
        help="Judge this file, folder or - as the whole cluster. Repeatable.",
    ),
]
At = Annotated[
    str | None, typer.Option("--at", metavar="TIME", help="Judge the files as of this time.")
]
