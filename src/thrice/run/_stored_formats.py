"""Keeps a resumed run in the wire format in which it was started."""

from pathlib import Path

from thrice.core import ModelSettings
from thrice.store import Store


def keep_stored_format(requested: ModelSettings, resolved: ModelSettings, directory: Path | None) -> ModelSettings:
    """Undo the defaults of a provider that only the URL implies, if the run in `directory` was started without them.

    `format` and `stream` are part of a configuration's hash, so new defaults would repeat the finished trials.

    Args:
        requested: The settings of the model as the user specified them.
        resolved: The same settings with the defaults of the provider.
        directory: The run directory, which may not exist.
    """
    is_provider_implied = resolved.provider and not requested.provider and requested.name == resolved.name
    resolved_format = (resolved.format, resolved.stream)
    if directory is None or not is_provider_implied or resolved_format == (requested.format, requested.stream):
        return resolved
    stored_formats = _read_stored_formats(resolved, directory)
    if resolved_format in stored_formats:
        return resolved
    # The second candidate is for a judge or user model, which inherits the agent's format.
    for wire_format in (requested.format, resolved.format):
        if (wire_format, requested.stream) in stored_formats:
            return resolved.model_copy(update={"format": wire_format, "stream": requested.stream})
    return resolved


def _read_stored_formats(model: ModelSettings, directory: Path) -> set[tuple[str, bool]]:
    """Return each `format` and `stream` with which the run in `directory` used `model`."""
    stored_formats = set()
    for configuration in Store(directory.expanduser()).configurations:
        settings = configuration.settings
        for fields in (*settings.get("models", ()), settings.get("judge"), settings.get("user")):
            if fields and (fields["name"], fields.get("base_url")) == (model.name, model.base_url):
                stored_formats.add((fields.get("format", "chat"), fields.get("stream", False)))
    return stored_formats
