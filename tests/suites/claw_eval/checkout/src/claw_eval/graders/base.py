import importlib.util
from pathlib import Path


class AbstractGrader:
    pass


def load_peer_grader(task_id):
    return load_grader_class(Path(__file__).parents[3] / "tasks" / task_id / "grader.py")


def load_grader_class(file):
    spec = importlib.util.spec_from_file_location(file.parent.name, file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Grader
