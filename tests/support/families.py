"""The source of a minimal task family, and helpers that write and edit family files in tests."""

from support.native import write_files

TICK_FAMILY_SOURCE = """
from thrice.suites.families import family


@family("Tick off a task", "tool_use")
def generate(d, t):
    status = {"finished": "done", "begun": "in_progress"}[d.case("finished", "begun")]
    wanted, other = (t.add("todo.tasks", title=d.company().name) for _ in range(2))
    t.prompt = d(f"Set {wanted} to {status}.", f"把 {wanted} 设为 {status}。")
    t.updated("set", "todo.tasks", wanted, status=status)
    t.step("todo_update", id=wanted, status=status)
    t.reply = "Done."
"""


def write_family_files(directory, **sources):
    """Write `<name>_family.py` in `directory` for each of `sources`, which defaults to one family named `tick`."""
    return write_files(
        directory, {f"{name}_family.py": source for name, source in (sources or {"tick": TICK_FAMILY_SOURCE}).items()}
    )


def replace_in_file(path, old, new):
    """Replace `old`, which must be present, with `new` in the file at `path`."""
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
