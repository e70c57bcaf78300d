from .base import load_grader_class


def get_grader(task_id, tasks_dir):
    return load_grader_class(tasks_dir / task_id / "grader.py")()
