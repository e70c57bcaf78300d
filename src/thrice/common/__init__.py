"""Utilities that every layer shares: errors, user-written files, hashes, plugin lookup, secrets and timeouts."""

from thrice.common._async import run_sync
from thrice.common._errors import (
    InputError,
    ThriceError,
    describe_exception,
    escape_control_characters,
    format_unknown_name,
)
from thrice.common._extras import get_install_command
from thrice.common._files import get_cache_directory, make_slug, read_text, remove_tree, write_atomically
from thrice.common._hashing import create_seeded_random, hash_files, hash_values
from thrice.common._plugins import Registry, get_module_name, import_file, import_object
from thrice.common._redaction import PROCESS_REDACTOR, Redactor
from thrice.common._secrets import (
    REDACTED,
    find_header_secrets,
    find_redacted_paths,
    find_secrets,
    is_secret_header,
    redact_settings,
)
from thrice.common._strict_model import StrictModel
from thrice.common._timeout import ExecutionTimeoutError, enforce_timeout
from thrice.common._yaml import YamlFile, format_validation_error, parse_value

__all__ = [
    "PROCESS_REDACTOR",
    "REDACTED",
    "ExecutionTimeoutError",
    "InputError",
    "Redactor",
    "Registry",
    "StrictModel",
    "ThriceError",
    "YamlFile",
    "create_seeded_random",
    "describe_exception",
    "enforce_timeout",
    "escape_control_characters",
    "find_header_secrets",
    "find_redacted_paths",
    "find_secrets",
    "format_unknown_name",
    "format_validation_error",
    "get_cache_directory",
    "get_install_command",
    "get_module_name",
    "hash_files",
    "hash_values",
    "import_file",
    "import_object",
    "is_secret_header",
    "make_slug",
    "parse_value",
    "read_text",
    "redact_settings",
    "remove_tree",
    "run_sync",
    "write_atomically",
]
