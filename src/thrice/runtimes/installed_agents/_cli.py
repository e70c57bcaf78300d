"""Drives a command-line program that handles one prompt and exits."""

import mimetypes

from thrice.core import Blobs, Media, Message
from thrice.runtimes.installed_agents._launcher import AgentLauncher, collect_process_result, format_exit_error
from thrice.runtimes.installed_agents._startup import ErrorFactory


class CliDriver:
    """Starts one process for each turn."""

    def __init__(self, launcher: AgentLauncher, blobs: Blobs, create_error: ErrorFactory) -> None:
        self._launcher = launcher
        self._setup = launcher.setup
        self._profile = launcher.setup.profile
        self._blobs = blobs
        self._create_error = create_error
        self._is_first_turn = True
        self._image_paths: list[str] | None = None

    async def run_turn(self, message: Message) -> str:
        """Run the program on `message`, and return its stdout."""
        template = self._get_argument_template()
        # Only the first message has attachments. Later, the agent may have put symlinks in its home directory, so
        # the host must not write to it.
        if self._image_paths is None:
            self._image_paths = self._write_images(message)
        image_paths = self._image_paths if self._is_first_turn else []
        self._is_first_turn = False
        prompt_lines = [message.text]
        image_arguments = []
        attach = self._profile.attach
        for image_path in image_paths:
            if isinstance(attach, str):
                prompt_lines += self._setup.render_arguments([attach], image=image_path)
            elif attach:
                image_arguments += self._setup.render_arguments(attach, image=image_path)
        arguments, stdin = self._setup.prepare_turn(template, "\n".join(prompt_lines))
        process = await self._launcher.spawn_process([*arguments, *image_arguments])
        result = await collect_process_result(process, stdin)
        if result.exit_code:
            raise self._create_error(f"{self._profile.name} {format_exit_error(result)}")
        return result.stdout

    async def reset(self) -> None:
        self._is_first_turn = True

    async def close(self) -> None:
        """Do nothing: no process outlives its turn."""

    def _get_argument_template(self) -> list[str]:
        if self._launcher.has_started_daemon and self._profile.daemon:
            return self._profile.daemon.arguments
        if not self._is_first_turn and self._profile.resume is not None:
            return self._profile.resume
        return self._profile.arguments

    def _write_images(self, message: Message) -> list[str]:
        """Write the attachments of `message` to the home directory, and return their paths in the sandbox."""
        attachments = [block for block in message.content if isinstance(block, Media)]
        image_paths = []
        for number, media in enumerate(attachments, 1):
            extension = mimetypes.guess_extension(media.mime) or ""
            relative_path = f"{self._profile.image_folder}/{number}{extension}"
            image_paths.append(self._setup.write_home_file(relative_path, self._blobs.get(media.blob)))
        return image_paths
