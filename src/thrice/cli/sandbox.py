from pathlib import Path
from typing import Annotated

import typer

from thrice.cli import _common as common

app = typer.Typer(help="Build the Docker sandbox's image, or clean up after a crashed run.", no_args_is_help=True)


@app.command("build")
def build_sandbox_image(
    image: Annotated[str | None, typer.Option(metavar="TAG", help="Default: the image that runs use.")] = None,
    dockerfile: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the bundled Dockerfile.")] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Build the image for `--sandbox docker`, with Docker or Podman."""
    from thrice.world.sandboxes import DEFAULT_IMAGE, build_image

    image = image or DEFAULT_IMAGE
    for build_output in build_image(image, dockerfile):
        typer.echo(build_output, nl=False, err=True)
    if as_json:
        common.print_json({"image": image})
    else:
        print(f"Built {image}.")


@app.command("clean")
def remove_orphaned_sandboxes(
    sandbox: common.SandboxOption = None, config_path: common.ConfigOption = None, as_json: common.JsonFlag = False
) -> None:
    """Remove the containers or cgroups of runs whose process has exited."""
    from thrice.cli._flags import apply_suite_flags
    from thrice.world.sandboxes import clean_sandboxes

    removed_names = clean_sandboxes(apply_suite_flags(common.read_settings(config_path), None, sandbox).sandbox)
    if as_json:
        common.print_json({"removed": removed_names})
    else:
        print("\n".join(f"Removed {name}" for name in removed_names) or "Nothing to remove.")
