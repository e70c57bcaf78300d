"""Sandboxes for agent-written code: bubblewrap, or Docker and Podman. There is no fallback to the host's shell."""

from thrice.world.sandboxes._image import DEFAULT_IMAGE, build_image
from thrice.world.sandboxes._kind import SandboxKind
from thrice.world.sandboxes._probes import LimitProbeResult
from thrice.world.sandboxes._provider import SANDBOX_KINDS, clean_sandboxes, find_sandboxes, probe_limits

__all__ = [
    "DEFAULT_IMAGE",
    "SANDBOX_KINDS",
    "LimitProbeResult",
    "SandboxKind",
    "build_image",
    "clean_sandboxes",
    "find_sandboxes",
    "probe_limits",
]
