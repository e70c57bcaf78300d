"""Creation of example tasks from the bundled templates."""

from pathlib import Path
from typing import Literal

from thrice.audit.authoring._writing import stage_directory

type TemplateKind = Literal["task", "service", "family", "suite"]

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
_SUITE_TEMPLATES = {"rent": "task", "library": "service", "overdue": "family"}


def create_scaffold(directory: str | Path, kind: TemplateKind = "task") -> list[Path]:
    """Write a working example that passes the audit.

    Args:
        directory: A new or empty directory for the example.
        kind: The template. `service` is a task with a custom service, and `suite` contains one of each other kind.

    Returns:
        The paths of the written files, sorted.

    Raises:
        InputError: `directory` is not empty.
    """
    directory = Path(directory)
    template_by_subdirectory = _SUITE_TEMPLATES if kind == "suite" else {".": kind}
    with stage_directory(directory) as staging_directory:
        for subdirectory, template in template_by_subdirectory.items():
            task_directory = staging_directory / subdirectory
            task_directory.mkdir(exist_ok=True)
            for file in (TEMPLATE_DIRECTORY / template).iterdir():
                (task_directory / file.name.removesuffix(".txt")).write_bytes(file.read_bytes())
        if kind == "suite":
            (staging_directory / "suite.yaml").write_text("version: 1\nlimits: {turns: 20}\n", encoding="utf-8")
    return sorted(path for path in directory.rglob("*") if path.is_file())
