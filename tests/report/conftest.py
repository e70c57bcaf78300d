import pytest

from support.showcase import create_showcase_run


@pytest.fixture(scope="session")
def showcase_run(tmp_path_factory):
    return create_showcase_run(tmp_path_factory.mktemp("showcase"))
