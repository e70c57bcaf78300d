from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from thrice.common import YamlFile
from thrice.world import Clock
from thrice.world.kit import ServiceFactory, ServiceSettings

NOW = datetime(2026, 3, 2, 9, tzinfo=ZoneInfo("Europe/Berlin"))


@pytest.fixture(scope="session")
def service_factories():
    """The factory of each bundled service, by name, configured from office.yaml."""
    settings_by_name = YamlFile.read(Path(__file__).with_name("office.yaml")).data
    return {name: ServiceFactory(name, ServiceSettings(**settings), NOW) for name, settings in settings_by_name.items()}


@pytest.fixture
def toolset_factory(service_factories):
    """A function that returns a new toolset for a service name."""

    def create_toolset(name):
        factory: ServiceFactory = service_factories[name]
        return factory.create_toolset(Clock(NOW))

    return create_toolset
