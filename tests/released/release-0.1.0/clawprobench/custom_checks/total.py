from pathlib import Path


def grade(workspace):
    is_written = (Path(workspace) / "total.txt").exists()
    return {"checkpoints": {"written": {"score": float(is_written), "max": 1.0}}}
