"""Plans a run, schedules its trials, and stores their results."""

from thrice.execution import RuntimeSettings, parse_options
from thrice.run._base_urls import find_named_provider, get_provider_url
from thrice.run._doctor import DiagnosticResult, diagnose
from thrice.run._endpoints import (
    get_api_key,
    get_shared_url,
    replace_provider,
    resolve_endpoints,
    resolve_second_judge,
    restore_stored_settings,
    update_model_settings,
)
from thrice.run._observer import Observer
from thrice.run._preview import ConfigurationPreview, PendingUsageEstimate, preview
from thrice.run._regrade import regrade
from thrice.run._run import list_tasks, run, run_async
from thrice.run._settings import Settings
from thrice.store import Run, open_run

__all__ = [
    "ConfigurationPreview",
    "DiagnosticResult",
    "Observer",
    "PendingUsageEstimate",
    "Run",
    "RuntimeSettings",
    "Settings",
    "diagnose",
    "find_named_provider",
    "get_api_key",
    "get_provider_url",
    "get_shared_url",
    "list_tasks",
    "open_run",
    "parse_options",
    "preview",
    "regrade",
    "replace_provider",
    "resolve_endpoints",
    "resolve_second_judge",
    "restore_stored_settings",
    "run",
    "run_async",
    "update_model_settings",
]
