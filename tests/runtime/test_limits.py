"""Limits that the machine, a container or the process sets."""

import resource

import psutil
import pytest

from gpucore.runtime import memory
from gpucore.runtime.jit import jit

GB = 10**9


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "")),
        ("0::/outside/the/namespace", "", ("memory.max", "memory.current", "")),
        (
            "4:memory:/job",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ),
    ],
)
def test_a_containers_limit_counts_less_its_cache(tmp_path, monkeypatch, line, folder, files):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (group := tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (group / files[0]).write_text(f"{GB}\n")
    (group / files[1]).write_text(f"{GB * 9 // 10}\n")
    (group / "memory.stat").write_text(f"anon 5\n{files[2]}inactive_file {GB // 10}\n")
    (tmp_path / "membership").write_text(f"3:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    memory.require_memory(0.19 * GB, "This")
    with pytest.raises(MemoryError, match=r"needs 0\.3 GB of memory, and 0\.2 GB is free"):
        memory.require_memory(0.3 * GB, "This")


@pytest.mark.parametrize(
    ("limit", "size"), [(resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")]
)
def test_the_processs_limit_counts(limit, size):
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (getattr(psutil.Process().memory_info(), size) + GB, before[1]))
    try:
        with pytest.raises(MemoryError, match=r"1\.0 GB is free"):
            memory.require_memory(1.2 * GB, "This")
    finally:
        resource.setrlimit(limit, before)


def test_code_compiles_where_no_folder_is_writable(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    double = jit(lambda x: 2 * x)
    assert double(4) == 8
    assert double.stats.cache_path is None
