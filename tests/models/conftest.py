import functools

import pytest

from support.models import create_client
from thrice.core import Blobs
from thrice.models import Endpoints


@pytest.fixture
def blobs(tmp_path):
    return Blobs(tmp_path / "blobs")


@pytest.fixture
async def endpoints():
    async with Endpoints() as open_endpoints:
        yield open_endpoints


@pytest.fixture
def client_factory(endpoints, endpoint, blobs):
    """A function that creates a client for the scripted endpoint from keyword settings."""
    return functools.partial(create_client, endpoints, endpoint.url, blobs)
