"""Admission by measured memory and disk space."""

import gc
from dataclasses import dataclass

import pytest

from thrice.core import TrialResult
from thrice.run._resources import ResourcePool, find_memory_cgroups, measure_free_memory_mb
from thrice.store import Store

MB = 2**20


@dataclass
class Machine:
    free_mb: float
    time_sec: float = 0

    def create_pool(self, reserve_fraction=0):
        return ResourcePool(lambda: self.free_mb, reserve_fraction, lambda: self.time_sec)


def admit_trials(machine, pool, *, declared_mb, real_mb, reserve_mb=0):
    """Start trials that never end for 60 s, each of which uses `real_mb` after one second. Return their number."""
    trial_count = 0
    for _ in range(60):
        while pool.has_capacity(declared_mb, reserve_mb):
            pool.acquire(trial_count, declared_mb)
            trial_count += 1
            machine.free_mb -= real_mb
        machine.time_sec += 1
    return trial_count


@pytest.mark.parametrize(("real_mb", "expected_range"), [(100, range(26, 28)), (700, range(9, 11))])
def test_admission_follows_the_larger_of_declared_and_measured_memory(real_mb, expected_range):
    machine = Machine(free_mb=10_000)
    assert admit_trials(machine, machine.create_pool(0.3), declared_mb=256, real_mb=real_mb) in expected_range
    assert machine.free_mb >= 3000


def test_sandboxes_leave_the_disk_reserve_free():
    machine = Machine(free_mb=2000)
    assert admit_trials(machine, machine.create_pool(), declared_mb=16, real_mb=40, reserve_mb=512) >= 30
    assert machine.free_mb >= 512


def test_admission_resumes_when_another_process_frees_memory():
    machine = Machine(free_mb=1000)
    pool = machine.create_pool(0.3)
    machine.free_mb, machine.time_sec = 200, 1
    assert not pool.has_capacity(1)
    machine.free_mb, machine.time_sec = 1000, 2
    assert pool.has_capacity(1)


@pytest.mark.parametrize(
    ("membership", "mount", "files"),
    [
        ("0::/job/step", "", ("memory.max", "memory.current", "inactive_file")),
        ("4:memory:/job/step", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")),
    ],
)
def test_limit_of_an_ancestor_cgroup_bounds_the_free_memory(tmp_path, membership, mount, files):
    limit_file, usage_file, cache_key = files
    (tmp_path / "cgroup").write_text(f"1:cpu:/other\n{membership}\n")
    for name, limit in [("job", 100 * MB), ("job/step", "max")]:
        directory = tmp_path / mount / name
        directory.mkdir(parents=True)
        (directory / limit_file).write_text(f"{limit}\n")
        (directory / usage_file).write_text(f"{70 * MB}\n")
        (directory / "memory.stat").write_text(f"{cache_key} {10 * MB}\n")
    assert measure_free_memory_mb(find_memory_cgroups(tmp_path / "cgroup", tmp_path)) == 40


def test_store_keeps_no_added_result_in_memory(tmp_path):
    with Store.open_for_writing(tmp_path) as store:
        for trial in range(10):
            store.add_result(
                TrialResult(configuration="", task="unique", trial=trial, status="completed", path=str(trial))
            )
        assert not any(isinstance(item, TrialResult) and item.task == "unique" for item in gc.get_objects())
