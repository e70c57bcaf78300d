"""A private rootless Podman service for tests, with an image built from this machine's files."""

import io
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import thrice

IMAGE = "localhost/thrice-test:1"
SYSTEM_PYTHON = Path("/usr/bin/python3").resolve()
REQUIRED_PROGRAMS = ("podman", "runc", "busybox", str(SYSTEM_PYTHON))
_EXCLUDED_PATH_PATTERN = re.compile(
    r"/(test|config-[^/]*|lib2to3|distutils|pydoc_data|asyncio|unittest|xml|ensurepip)(/|$)"
)


@contextmanager
def run_podman_service():
    """Start the service, and yield its address for DOCKER_HOST."""
    directory = Path(tempfile.mkdtemp(prefix="podman-", dir="/tmp"))
    (directory / "run").mkdir(mode=0o700)
    (directory / "containers.conf").write_text("[engine]\nexit_command_delay = 0\n")
    env = {
        "PATH": "/usr/bin:/usr/sbin",
        "HOME": str(directory),
        "XDG_RUNTIME_DIR": str(directory / "run"),
        "CONTAINERS_CONF": str(directory / "containers.conf"),
    }
    podman = ["podman", "--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=file"]
    podman.append("--storage-driver=overlay")
    socket_path = directory / "api.sock"
    try:
        import_command = [*podman, "import", "--change", "ENV PATH=/usr/bin:/bin", "-", IMAGE]
        result = subprocess.run(
            import_command, input=_build_rootfs_archive(), env=env, cwd=directory, capture_output=True
        )
        assert result.returncode == 0, result.stderr.decode()
        service_command = [*podman, "system", "service", "--time=120", f"unix://{socket_path}"]
        with subprocess.Popen(service_command, env=env, cwd=directory, stderr=subprocess.DEVNULL) as service:
            try:
                while not socket_path.exists():
                    assert service.poll() is None
                    time.sleep(0.01)
                yield f"unix://{socket_path}"
            finally:
                subprocess.run([*podman, "rm", "--all", "--force", "--time=0"], env=env, capture_output=True)
                service.terminate()
    finally:
        with suppress(OSError):
            os.kill(int((directory / "run/libpod/tmp/pause.pid").read_text()), signal.SIGKILL)
        subprocess.run(["chmod", "-R", "u+rwX", directory], capture_output=True)
        shutil.rmtree(directory, ignore_errors=True)


def _build_rootfs_archive():
    def filter_member(member):
        member.uid = member.gid = 0
        return None if _EXCLUDED_PATH_PATTERN.search(member.name) else member

    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", SYSTEM_PYTHON], text=True))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(f"/usr/lib/{SYSTEM_PYTHON.name}", filter=filter_member)
        tar.add(SYSTEM_PYTHON, "usr/bin/python3", filter=filter_member)
        tar.add(shutil.which("busybox"), "bin/busybox", filter=filter_member)
        for library in libraries:
            tar.add(Path(library).resolve(), library, filter=filter_member)
        for name in set(subprocess.check_output(["busybox", "--list"], text=True).split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)
    return archive.getvalue()


def build_unprivileged_command(command):
    """Return a command with which root runs `command` as nobody, even if Python is under root's private home."""
    required_paths = {
        Path(sys.base_prefix),
        Path(sys.prefix),
        Path(thrice.__file__).parents[1],
        Path(__file__).parents[2],
    }
    private_ancestors = {path: _find_private_ancestor(path) for path in required_paths}
    mounts = []
    for ancestor in set(private_ancestors.values()) - {None}:
        mounts += ["--tmpfs", ancestor]
    for path in sorted(filter(private_ancestors.get, required_paths)):
        mounts += ["--dir", path, "--ro-bind", path, path]
    drop_privileges = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
    return ["bwrap", "--dev-bind", "/", "/", *mounts, "--cap-add", "ALL", *drop_privileges, *command]


def _find_private_ancestor(path):
    """Return the outermost directory in `path` that other users cannot enter, or None."""
    for directory in reversed([path, *path.parents]):
        if not directory.stat().st_mode & stat.S_IXOTH:
            return directory
    return None
