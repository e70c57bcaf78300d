"""Connects to the Docker API, and builds the sandbox image through it."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from thrice.common import InputError, get_install_command, read_text
from thrice.core import CannotRun

if TYPE_CHECKING:
    from docker import APIClient

DEFAULT_IMAGE = "localhost/thrice-sandbox:latest"
_CONNECTION_HINT = "start Docker, or run `podman system service` and set DOCKER_HOST to its socket"


@contextmanager
def open_docker_api(version: str | None = None) -> Iterator[APIClient]:
    """Yield a new API client, so that no connection is shared across a fork. API failures raise `CannotRun`."""
    try:
        import docker
    except ImportError as error:
        raise CannotRun(
            f"needs a sandbox, and the `docker` package is missing; run: {get_install_command('docker')}"
        ) from error
    try:
        with closing(docker.from_env(version=version)) as client:
            yield client.api
    except docker.errors.APIError as error:
        raise CannotRun(f"the Docker API returned an error: {error.explanation}") from error
    except (docker.errors.DockerException, OSError) as error:
        raise CannotRun(f"needs a sandbox, and the Docker API is unreachable; {_CONNECTION_HINT} ({error})") from error


def build_image(image: str = DEFAULT_IMAGE, dockerfile: Path | None = None) -> Iterator[str]:
    """Build and tag a sandbox image. No build context is sent, so that no suite or API key is copied into the image.

    Args:
        image: The tag of the new image.
        dockerfile: The Dockerfile to build; by default, the bundled one.

    Yields:
        The build log, in chunks as they arrive.

    Raises:
        InputError: The Dockerfile cannot be read, or the build failed.
        CannotRun: The `docker` package is missing, or the API is unreachable.
    """
    text = read_text(dockerfile or Path(__file__).with_name("Dockerfile"))
    with open_docker_api() as api:
        for event in api.build(fileobj=io.BytesIO(text.encode()), tag=image, rm=True, forcerm=True, decode=True):
            if "error" in event:
                raise InputError(f"{dockerfile or 'Dockerfile'}: the build failed: {event['error'].strip()}")
            yield event.get("stream", "")
