"""YAML serialization and directory creation for new tasks. Existing files are never overwritten."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from thrice.common import InputError
from thrice.core import Json

_UNICODE_LINE_BREAKS = "\x85\u2028\u2029"


class _TaskDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if any(character in text for character in _UNICODE_LINE_BREAKS):
            style = '"'
        elif "\n" in text:
            style = "|"
        elif text[:1].isdigit() or text[:1] in "-.":
            # PyYAML does not quote a string such as `1e5`, which Thrice's parser reads as a number.
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_TaskDumper.add_representer(str, _TaskDumper.represent_text)


def encode_yaml(data: Json) -> str:
    return yaml.dump(data, Dumper=_TaskDumper, allow_unicode=True, sort_keys=False, default_flow_style=None, width=120)


def _require_empty_directory(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory}: already exists; specify a new or empty directory")


@contextmanager
def stage_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory with the same name, and copy it to `directory` if the block raises no exception."""
    _require_empty_directory(directory)
    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory, directory.resolve().name)
        staging_directory.mkdir()
        yield staging_directory
        _require_empty_directory(directory)
        shutil.copytree(staging_directory, directory, dirs_exist_ok=True)
