"""The environment of one attempt: toolsets, workspace, clock and injected faults."""

from thrice.world._clock import Clock
from thrice.world._disk import HostDiskFullError
from thrice.world._environment import ConversationUser, SnapshotCollector, TrialEnvironment
from thrice.world._faults import FaultRule
from thrice.world._toolset import ToolOutput, Toolset
from thrice.world._workspace import FileSources, Workspace
from thrice.world.portable.confined_root import OutsideWorkspaceError

__all__ = [
    "Clock",
    "ConversationUser",
    "FaultRule",
    "FileSources",
    "HostDiskFullError",
    "OutsideWorkspaceError",
    "SnapshotCollector",
    "ToolOutput",
    "Toolset",
    "TrialEnvironment",
    "Workspace",
]
