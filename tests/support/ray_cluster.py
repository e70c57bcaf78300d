"""Ray nodes on loopback addresses. Only for use inside `wrap_in_namespace`, which has no network route."""

import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

ADDRESS = "127.0.0.2:6379"


def wrap_in_namespace(command):
    """Wrap `command` in namespaces with only a loopback network and private shared memory. No child outlives it."""
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    isolated = ["unshare", *user, "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    variables = [f"PATH={os.environ['PATH']}:/usr/sbin", f"PYTHONPATH={Path(__file__).parents[1]}"]
    script = 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
    return [*isolated, "env", "-i", *variables, "sh", "-c", script, "sh", *map(str, command)]


def start_nodes(directory, count=2):
    """Start one-CPU nodes, each with its own home directory, and set `RAY_ADDRESS` in this process."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    os.environ.update(
        HOME=str(directory),
        RAY_ADDRESS=ADDRESS,
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_TMPDIR="/dev/shm",
    )
    for number in range(count):
        home = Path(directory, f"node-{number}")
        home.mkdir()
        # Without this file, Ray asks cloud metadata addresses where it runs, even with usage statistics off.
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
        role = ["--address", ADDRESS] if number else ["--head", "--port", "6379", "--include-dashboard=false"]
        options = ["--num-cpus", "1", "--disable-usage-stats", "--object-store-memory", "100000000"]
        ray = [Path(sys.executable).with_name("ray"), "start", *role, "--node-ip-address", f"127.0.0.{2 + number}"]
        subprocess.run([*ray, *options], env=os.environ | {"HOME": str(home)}, check=True, stdout=subprocess.DEVNULL)
