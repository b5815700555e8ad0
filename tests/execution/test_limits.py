import os

import psutil
import pytest

from surefit._execution.limits import usable_cores, usable_memory


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def test_a_limit_on_a_parent_group_counts_and_cached_files_do_not(tmp_path):
    files = {
        "proc/self/cgroup": "0::/pod/job",
        "sys/fs/cgroup/pod/job/memory.max": "max",
        "sys/fs/cgroup/pod/memory.max": 1000,
        "sys/fs/cgroup/pod/memory.current": 700,
        "sys/fs/cgroup/pod/memory.stat": "anon 500\nactive_file 150\ninactive_file 50",
    }
    assert usable_memory(lay_out(tmp_path, files)) == 500


def test_an_old_container_sees_its_group_at_the_top_of_the_mount(tmp_path):
    files = {
        "proc/self/cgroup": "5:cpu:/docker/abc\n4:memory:/docker/abc",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 1000,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": 100,
    }
    assert usable_memory(lay_out(tmp_path, files)) == 900


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/pod/job", "sys/fs/cgroup/pod/cpu.max": "250000 100000"},
        {
            "proc/self/cgroup": "3:cpu,cpuacct:/pod/job",
            "sys/fs/cgroup/cpu/pod/cpu.cfs_quota_us": 250_000,
            "sys/fs/cgroup/cpu/pod/cpu.cfs_period_us": 100_000,
        },
    ],
)
def test_a_cpu_quota_on_a_parent_group_counts(tmp_path, monkeypatch, files):
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    unlimited = {
        "sys/fs/cgroup/pod/job/cpu.max": "max 100000",
        "sys/fs/cgroup/cpu/pod/job/cpu.cfs_quota_us": -1,
        "sys/fs/cgroup/cpu/pod/job/cpu.cfs_period_us": 100_000,
    }
    assert usable_cores(lay_out(tmp_path, unlimited)) == 64
    assert usable_cores(lay_out(tmp_path, files)) == 3


def test_with_no_limit_the_machine_decides(tmp_path):
    assert 0 < usable_memory(tmp_path) < psutil.virtual_memory().total


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity masks here")
def test_cores_follow_the_affinity_mask():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, before)
