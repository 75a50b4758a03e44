import os

import pytest

from viewkeel.adapters.cpu import respect_cpu_limit


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "250000 100000\n"}, "2"),
        ({"cpu.max": "50000 100000\n"}, "1"),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, "3"),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_the_quota_sets_the_thread_count(tmp_path, monkeypatch, files, threads):
    monkeypatch.setattr(os, "environ", {})
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    respect_cpu_limit(tmp_path)
    assert os.environ.get("OMP_NUM_THREADS") == threads
