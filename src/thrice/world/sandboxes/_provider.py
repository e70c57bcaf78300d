"""Selects the sandbox kind, and caches which of its limits are enforced on this machine."""

import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from thrice.common import Registry, get_cache_directory, hash_values, run_sync, write_atomically
from thrice.core import CannotRun, Sandbox, Sandboxes, SandboxInfo, SandboxSettings, SandboxSpec
from thrice.world.sandboxes._disk_guard import create_guarded_sandbox
from thrice.world.sandboxes._kind import SandboxKind
from thrice.world.sandboxes._probes import LimitProbeResult, run_limit_probes

logger = logging.getLogger(__name__)

SANDBOX_KINDS: Registry[Callable[[SandboxSettings, Sequence[Path]], SandboxKind]] = Registry(
    "sandbox",
    "thrice.sandboxes",
    {
        "bubblewrap": "thrice.world.sandboxes._bubblewrap:BubblewrapSandboxKind",
        "docker": "thrice.world.sandboxes._docker:DockerSandboxKind",
    },
)


class _CapabilityRecord(msgspec.Struct):
    version: str
    probe_results: list[LimitProbeResult]


@dataclass(frozen=True)
class _ConfiguredSandboxProvider:
    info: SandboxInfo
    _kind: SandboxKind
    _settings: SandboxSettings

    def create(self, spec: SandboxSpec) -> Sandbox:
        return create_guarded_sandbox(self._kind, self._settings, spec)


def find_sandboxes(settings: SandboxSettings, hidden: Sequence[Path] = ()) -> Sandboxes:
    """Return a provider of the sandboxes that `settings` select, and remove the resources of terminated runs.

    Args:
        settings: The sandbox kind, image and limits.
        hidden: Host paths, such as the suite and run directories, that must stay invisible even under a mount.

    Raises:
        CannotRun: The sandbox kind is unavailable or does not start. The message includes the fix.
        InputError: `settings.kind` is unknown.
    """
    kind = _load_kind(settings, hidden)
    kind.clean()
    try:
        capabilities = msgspec.json.decode(_get_cache_path(kind).read_bytes(), type=_CapabilityRecord)
    except OSError, msgspec.DecodeError:
        capabilities = _probe_capabilities(kind, settings)
    info = SandboxInfo(
        kind=kind.name,
        version=capabilities.version,
        settings=settings.model_dump(mode="json", exclude={"kind"}),
        enforced=[result.limit for result in capabilities.probe_results if result.is_enforced],
    )
    return _ConfiguredSandboxProvider(info, kind, settings)


def probe_limits(settings: SandboxSettings) -> list[LimitProbeResult]:
    """Probe every limit in a real sandbox, and replace the cached results that later runs record.

    Returns:
        One result each for memory, cpu, processes, disk, time, output and network.

    Raises:
        CannotRun: The sandbox kind in `settings` is unavailable or does not start.
    """
    return _probe_capabilities(_load_kind(settings, ()), settings).probe_results


def clean_sandboxes(settings: SandboxSettings) -> list[str]:
    """Remove the containers or cgroups of terminated runs, and return their names.

    Raises:
        CannotRun: The sandbox kind in `settings` is unavailable.
    """
    return _load_kind(settings, ()).clean()


def _load_kind(settings: SandboxSettings, hidden_paths: Sequence[Path]) -> SandboxKind:
    name = settings.kind
    if name == "none":
        raise CannotRun("needs a sandbox, and `--sandbox none` disables sandboxes")
    if name == "auto":
        name = "bubblewrap" if sys.platform == "linux" and not settings.image else "docker"
    return SANDBOX_KINDS.load(name)(settings, [Path(__file__).parents[2], Path.home(), *hidden_paths])


def _probe_capabilities(kind: SandboxKind, settings: SandboxSettings) -> _CapabilityRecord:
    logger.info("probing the limits of sandbox %s", kind.name)
    capabilities = _CapabilityRecord(kind.version(), run_sync(run_limit_probes(kind, settings)))
    try:
        cache_path = _get_cache_path(kind)
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cache_path, msgspec.json.encode(capabilities))
    except OSError as error:
        logger.debug("cannot cache the limit probe results: %s", error)
    return capabilities


def _get_cache_path(kind: SandboxKind) -> Path:
    # The modification time only invalidates this cache. It is not part of any hash that a run stores.
    source_mtime_ns = max(path.stat().st_mtime_ns for path in Path(__file__).parent.glob("**/*.py"))
    return get_cache_directory() / f"sandbox-{hash_values(kind.name, kind.fingerprint(), source_mtime_ns)[:16]}.json"
