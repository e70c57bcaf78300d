from dataclasses import replace

import pytest

from thrice.core import ToolCall
from thrice.world import TrialEnvironment
from thrice.world.tools import ALL_TOOLS, Tools

HOST_TOOLS = ("read", "write", "edit", "glob", "grep", "read_media", "download")


class ToolClient:
    """Calls the tools in `tool_names` through an environment, as a runtime does."""

    def __init__(self, context, tool_names):
        self.context = context
        self.environment = TrialEnvironment(context, [])
        self.environment.toolsets.append(Tools(self.environment, tool_names))

    def write_files(self, files):
        """Write text or bytes to the workspace, and return the workspace's path."""
        for name, content in files.items():
            self.environment.files.write_files({name: content.encode() if isinstance(content, str) else content})
        return self.environment.workspace

    async def __call__(self, tool, **arguments):
        return await self.environment.call(ToolCall(id="1", name=tool, arguments=arguments))


@pytest.fixture
async def client_factory(attempt_context):
    clients = []

    def create_client(tool_names=HOST_TOOLS, **context_fields):
        clients.append(ToolClient(replace(attempt_context, **context_fields), tool_names))
        return clients[-1]

    yield create_client
    for client in clients:
        await client.environment.close()


@pytest.fixture
def client(client_factory):
    return client_factory()


@pytest.fixture
def sandbox_client(client_factory, sandboxes):
    return client_factory(ALL_TOOLS, sandboxes=sandboxes)
