import pytest

from providers.mocks.catalog import PROVIDERS
from providers.mocks.server import MockProvider
from thrice.core import Blobs
from thrice.models import Client, Endpoints
from thrice.run import Settings, get_api_key, resolve_endpoints


@pytest.fixture
def start_mock(monkeypatch):
    """A function that starts the mock of a provider, and sets the provider's base URL and key variables to it."""
    mocks = []

    def start_provider(name):
        provider = PROVIDERS[name]
        mock = MockProvider(provider)
        mocks.append(mock)
        monkeypatch.setenv(f"THRICE_{name.upper()}_BASE_URL", mock.base_url)
        monkeypatch.setenv(provider.key_variable, mock.key)
        return mock

    yield start_provider
    for mock in mocks:
        mock.close()


@pytest.fixture
def resolve_model():
    """A function that resolves `PROVIDER/NAME` for a mock, and fails unless requests would go to that mock."""

    def resolve_settings(mock, **fields):
        (settings,) = resolve_endpoints(Settings.from_fields(models=[{"name": mock.model_id, **fields}])).models
        assert settings.base_url == mock.base_url
        return settings

    return resolve_settings


@pytest.fixture
async def create_client(resolve_model, tmp_path):
    """A function that returns a `Client` for a mock, with default settings except for its keyword arguments."""
    async with Endpoints() as endpoints:

        def create_mock_client(mock, **fields):
            settings = resolve_model(mock, **fields)
            return Client(settings, endpoints.open(settings, get_api_key(settings)).send, Blobs(tmp_path / "blobs"))

        yield create_mock_client
