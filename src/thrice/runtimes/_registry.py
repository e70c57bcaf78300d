"""Lookup and construction of runtimes by name or import path."""

import inspect
from collections.abc import Callable

from pydantic import ValidationError

from thrice.common import InputError, Registry, format_validation_error
from thrice.core import Json, Runtime
from thrice.runtimes._import_path import extend_sys_path

RUNTIMES: Registry[Callable[..., Runtime]] = Registry(
    "runtime",
    "thrice.runtimes",
    {
        "builtin": "thrice.runtimes.builtin:BuiltinRuntime",
        "idle": "thrice.runtimes.baselines:IdleBaseline",
        "reference": "thrice.runtimes.baselines:ReferenceBaseline",
        "slipping": "thrice.runtimes.baselines:FlakyBaseline",
        "python": "thrice.runtimes.python:PythonRuntime",
        "command": "thrice.runtimes.installed_agents:CommandRuntime",
        "acp": "thrice.runtimes.installed_agents:create_acp_runtime",
        "codex": "thrice.runtimes.installed_agents:create_codex_runtime",
        "ironclaw": "thrice.runtimes.installed_agents:create_ironclaw_runtime",
        "nanoclaw": "thrice.runtimes.installed_agents:create_nanoclaw_runtime",
        "openclaw": "thrice.runtimes.installed_agents:create_openclaw_runtime",
        "opencode": "thrice.runtimes.installed_agents:create_opencode_runtime",
    },
)


def make_runtime(name: str, options: Json) -> Runtime:
    """Build a runtime.

    Args:
        name: A registered name, an import path, or the path of a YAML file. A YAML file is a profile for the
            `command` runtime. An import path that resolves to an async function is run by the `python` runtime.
        options: Keyword arguments for the runtime's constructor.

    Returns:
        The runtime instance.

    Raises:
        InputError: `name` cannot be resolved, or `options` are invalid for the runtime.
    """
    if name.lower().endswith((".yaml", ".yml")):
        return make_runtime("command", {"profile": name, **options})
    extend_sys_path(name)
    factory = RUNTIMES.load(name)
    if inspect.iscoroutinefunction(factory):
        return make_runtime("python", {"function": name, **options})
    try:
        inspect.signature(factory).bind(**options)
        return factory(**options)
    except ValidationError as error:
        raise InputError(f"runtime {name!r}: {format_validation_error(error)}") from error
    except TypeError as error:
        raise InputError(f"runtime {name!r}: {error}") from error
