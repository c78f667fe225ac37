"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

Manifest = Annotated[
    str, Argument(help="A YAML file, or a shipped name such as quickstart.", show_default=False)
]
RunName = Annotated[
    str, Argument(help="A run id, its first characters, or a manifest's name.", show_default=False)
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key, as in cleaning.nside_beta=8."),
]
Store = Annotated[
    str | None,
    Option(metavar="FOLDER", help="Where products and the catalog are. [SIGMAR_STORE, or ./sigmar-store]"),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Ranks = Annotated[int | None, Option(min=1, max=1024, help="MPI ranks. [one for each core, up to 8]")]
Actors = Annotated[int | None, Option(min=1, max=256, help="Ray actors. [one for each core, up to 8]")]
