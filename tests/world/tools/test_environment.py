import pytest

from thrice.core import InfraError
from thrice.world import TrialEnvironment
from thrice.world.tools import Tools

pytestmark = pytest.mark.anyio


async def test_start_rejects_a_toolset_added_after_the_tool_list_was_read(attempt_context):
    environment = TrialEnvironment(attempt_context, [])
    assert environment.tools == []
    environment.toolsets.append(Tools(environment, ["read"]))
    with pytest.raises(InfraError, match="toolset 'computer' was added after"):
        await environment.start()
