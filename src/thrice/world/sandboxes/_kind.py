"""The extension protocol for sandbox implementations."""

from typing import Protocol

from thrice.core import Sandbox, SandboxSettings, SandboxSpec


class SandboxKind(Protocol):
    """An isolation mechanism. Its class is called with `(settings, hidden)`, and raises `CannotRun` if unavailable.

    It is constructed before Thrice forks, so it must not keep a thread, an event loop or a connection.
    """

    name: str

    def version(self) -> str:
        """Return the version of the isolation software, which a run's configuration records."""
        ...

    def fingerprint(self) -> object:
        """Return a JSON-like cache key that changes whenever the version or the enforced limits might. Must be fast."""
        ...

    def create(self, settings: SandboxSettings, spec: SandboxSpec) -> Sandbox:
        """Return a sandbox with the limits in `settings` and the mounts in `spec`. It starts on first use."""
        ...

    def clean(self) -> list[str]:
        """Remove the resources of terminated runs, and return their names."""
        ...
