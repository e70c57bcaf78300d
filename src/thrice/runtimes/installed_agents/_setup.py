"""The host-side preparation of one installed agent: home directory, configuration files, mounts and arguments."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from thrice.core import CannotRun, ModelSettings
from thrice.runtimes.gateway import AgentDefaults
from thrice.runtimes.installed_agents._mcp_stdio import TOOLS_PORT
from thrice.runtimes.installed_agents._profile import AgentProfile
from thrice.runtimes.installed_agents._program import InstalledProgram
from thrice.runtimes.installed_agents._template import find_placeholders, render_template

MODEL_PORT = 18601
# Paths inside the sandbox. Agents include them in their prompts, so changing one changes the model's input.
HOME_MOUNT = "/home/product"
READONLY_MOUNT = "/opt/thrice/given"
CACHE_MOUNT = "/opt/thrice/cache"

_GATEWAY_ORIGIN = f"http://127.0.0.1:{MODEL_PORT}"
_MCP_STDIO_SCRIPT = Path(__file__).with_name("_mcp_stdio.py")
_DEFAULT_CONTEXT_WINDOW = 128_000
_DEFAULT_MAX_OUTPUT_TOKENS = 16_384
_MAX_OUTPUT_FRACTION = 0.25
"""The maximum of the default output limit, as a fraction of the context window."""
_DEFAULT_GATEWAY_VARIABLES = {
    "OPENAI_BASE_URL": "$base_url",
    "OPENAI_API_KEY": "thrice",
    "ANTHROPIC_BASE_URL": "$origin",
    "ANTHROPIC_API_KEY": "thrice",
}
_MAX_ARGUMENT_BYTES = 128_000


class AgentSetup:
    """Writes the agent's files under `directory`. A sandbox must mount `read_only_mounts` and `writable_mounts`."""

    def __init__(
        self,
        profile: AgentProfile,
        program: InstalledProgram,
        directory: Path,
        model: ModelSettings | None,
        system_prompt: str = "",
    ) -> None:
        self.profile = profile
        self.program = program
        model = model or ModelSettings(name="none")
        self.model_name = model.name
        self.defaults = _get_defaults(profile, model)
        self._readonly_directory = directory / "given"
        self._home_directory = directory / "home"
        self.read_only_mounts = {**program.mounts, READONLY_MOUNT: self._readonly_directory}
        self.writable_mounts = {HOME_MOUNT: self._home_directory}
        bin_directory = self._readonly_directory / "bin"
        bin_directory.mkdir(parents=True)
        self._home_directory.mkdir(parents=True)
        for name, target in program.commands.items():
            (bin_directory / name).symlink_to(target.resolve())
        self._placeholder_values: dict[str, object] = {
            "origin": _GATEWAY_ORIGIN,
            "base_url": f"{_GATEWAY_ORIGIN}/v1",
            "mcp_url": f"http://127.0.0.1:{TOOLS_PORT}/mcp",
            "mcp_stdio": self._write_readonly_file("mcp-stdio", _MCP_STDIO_SCRIPT.read_bytes()),
            "tools_url": f"http://127.0.0.1:{TOOLS_PORT}/tools",
            "system": system_prompt,
            "system_file": self._write_readonly_file("system.md", system_prompt.encode()),
            "home": HOME_MOUNT,
            "cache": CACHE_MOUNT,
            "model": model.name,
            "context_window": _get_context_window(model),
            "max_output_tokens": _get_output_limit(model),
        }
        for relative_path, content in render_template(profile.files, self._placeholder_values).items():
            self.write_home_file(relative_path, _encode_file_content(relative_path, content))

    def build_environment_variables(self) -> dict[str, str]:
        templates = {"HOME": HOME_MOUNT, "DO_NOT_TRACK": "1"}
        if self.profile.placeholders.isdisjoint({"base_url", "origin"}):
            templates |= _DEFAULT_GATEWAY_VARIABLES
        templates |= self.profile.env
        variables = {name: os.environ[name] for name in self.profile.pass_env if name in os.environ}
        for name, value in render_template(templates, self._placeholder_values).items():
            variables[name] = str(value)
        return variables

    def write_home_file(self, relative_path: str, content: bytes) -> str:
        """Write a file to the home directory, and return its sandbox path. Safe only before the agent has run."""
        host_path = self._home_directory / relative_path
        host_path.parent.mkdir(parents=True, exist_ok=True)
        host_path.write_bytes(content)
        return f"{HOME_MOUNT}/{relative_path}"

    def render_arguments(self, template: list[str], **extra_values: str) -> list[str]:
        return [str(argument) for argument in render_template(template, self._placeholder_values | extra_values)]

    def prepare_turn(self, template: list[str], prompt: str) -> tuple[list[str], bytes]:
        """Write the prompt file, and return the arguments and the stdin that pass `prompt` to the program."""
        placeholders = find_placeholders(template)
        encoded_prompt = prompt.encode(errors="replace")
        if "prompt" in placeholders and (len(encoded_prompt) > _MAX_ARGUMENT_BYTES or "\0" in prompt):
            raise CannotRun("the prompt exceeds 128 kB or contains NUL, so it cannot be an argument; use $prompt_file")
        # A leading space prevents the program from parsing the prompt as a flag.
        prompt_argument = f" {prompt}" if prompt.startswith("-") else prompt
        prompt_file = self._write_readonly_file("prompt.md", encoded_prompt)
        arguments = self.render_arguments(template, prompt=prompt_argument, prompt_file=prompt_file)
        stdin = encoded_prompt if placeholders.isdisjoint({"prompt", "prompt_file"}) else b""
        return arguments, stdin

    def _write_readonly_file(self, name: str, content: bytes) -> str:
        """Write a file that the agent can read and execute but not modify, and return its sandbox path."""
        host_path = self._readonly_directory / name
        host_path.write_bytes(content)
        host_path.chmod(0o755)
        return f"{READONLY_MOUNT}/{name}"


def _get_context_window(model: ModelSettings) -> int:
    return model.context_window or model.catalog_context_window or _DEFAULT_CONTEXT_WINDOW


def _get_output_limit(model: ModelSettings) -> int:
    # Agents reserve the output limit in the window, so a large one would leave no tokens for the conversation.
    window_share = max(1, int(_get_context_window(model) * _MAX_OUTPUT_FRACTION))
    return model.max_output_tokens or min(_DEFAULT_MAX_OUTPUT_TOKENS, window_share)


def _get_defaults(profile: AgentProfile, model: ModelSettings) -> AgentDefaults:
    has_known_window = bool(model.context_window or model.catalog_context_window)
    has_default_window = "context_window" in profile.placeholders and not has_known_window
    has_default_output_limit = "max_output_tokens" in profile.placeholders and not model.max_output_tokens
    return AgentDefaults(
        context_window=_DEFAULT_CONTEXT_WINDOW if has_default_window else None,
        output_limit=_get_output_limit(model) if has_default_output_limit else None,
        has_bundled_profile=profile.extends is not None,
    )


def _encode_file_content(relative_path: str, content: object) -> bytes:
    if not isinstance(content, Mapping):
        return str(content).encode()
    if relative_path.endswith(".toml"):
        return msgspec.toml.encode(content)
    return msgspec.json.encode(content)
