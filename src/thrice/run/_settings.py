"""The settings of a run: the keys of `thrice.yaml`, and the keywords of `run()`."""

import itertools
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from thrice.common import InputError, YamlFile, make_slug
from thrice.core import Json
from thrice.execution import ExecutionSettings
from thrice.suites import read_foreign_config


class Settings(ExecutionSettings):
    """All settings of a run."""

    version: Literal[1] = 1
    base_url: str | None = None
    """The URL for models that have none. Default: `OPENAI_BASE_URL`, and then the provider's own."""
    judge_rolls: PositiveInt = 1
    """The number of judge samples per rubric. The score is their median."""
    attempts: PositiveInt = 3
    """The maximum number of attempts at a trial, after infrastructure errors that the agent cannot have caused."""
    concurrency: PositiveInt | None = None
    """The number of trials in flight. Default: as many as the endpoint and the memory allow."""
    executor: Literal["local", "ray"] = "local"
    workers: PositiveInt | None = None
    """The number of worker processes. Default: one per CPU, and fewer for a small run."""
    max_cost: PositiveFloat | None = None
    """The budget of one command in US dollars, including the judge and the simulated user."""
    max_tokens: PositiveInt | None = None
    stop_early: bool = False
    """Run a task's trials sequentially, and skip the rest once one has failed."""
    endpoint_change: Literal["ask", "same_model", "different_model"] = Field(default="ask", exclude=True)
    """What a resume does if a model's URL or wire format has changed: stop, keep the finished trials, or rerun them.
    It applies to one command, so it is not stored."""
    metrics_port: int | None = Field(default=None, gt=0, lt=65536)
    """Serve Prometheus metrics on this loopback port."""

    @classmethod
    def read(cls, path: Path) -> Settings:
        """Read a `thrice.yaml`, or a public suite's config file. Paths are relative to it. Raises `InputError`."""
        foreign_fields = read_foreign_config(path)
        if foreign_fields is not None:
            try:
                return cls.from_fields(**foreign_fields)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
        settings = YamlFile.read(path).parse(cls)
        resolved_paths: dict[str, Any] = {}
        if settings.out:
            resolved_paths["out"] = path.parent / settings.out.expanduser()
        if "suite" in settings.model_fields_set and (path.parent / settings.suite).is_dir():
            resolved_paths["suite"] = str((path.parent / settings.suite).absolute())
        return settings.model_copy(update=resolved_paths)

    def dump_without_keys(self) -> Json:
        """Also store the `format` and `stream` of a provider's model, where their absence means its defaults."""
        stored = super().dump_without_keys()
        stored_models = [*stored.get("models", ()), stored.get("judge"), stored.get("user")]
        for model, fields in zip([*self.models, self.judge, self.user], stored_models, strict=True):
            if model and model.provider and fields:
                fields.update(model.model_dump(include={"format", "stream"} & model.model_fields_set))
        return stored

    def get_output_directory(self) -> Path:
        """Return `out` as an absolute path, or else an unused directory name under `runs/`."""
        if self.out:
            return self.out.expanduser().absolute()
        stem = f"{make_slug(Path(self.suite).absolute().name)}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
        path = Path("runs", stem)
        suffixes = itertools.count(2)
        while path.exists():
            path = Path("runs", f"{stem}-{next(suffixes)}")
        return path.absolute()
