import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support.machine import require_dependency

ROOT = Path(__file__).parents[2]


def test_wheel_contains_every_file_and_runs_with_only_core_dependencies(tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    require_dependency(uv, "uv")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    source = ROOT / "src"
    files = {path.relative_to(source).as_posix() for path in source.glob("thrice/**/*") if path.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in files if "__pycache__" not in name} <= {*archive.namelist()}
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "env"], check=True)
    install = ["pip", "install", "--quiet", "--python", tmp_path / "env", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([uv, *install, wheel], check=True)
    done = subprocess.run([tmp_path / "env/bin/thrice", "run", "--json"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [summary["statuses"] for summary in json.loads(done.stdout)["summaries"]] == [{"completed": 36}] * 3
