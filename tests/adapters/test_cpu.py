import os

import pytest

from viewkeel.adapters.cpu import start_blas_with, thread_limit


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
    start_blas_with(thread_limit(tmp_path))
    assert os.environ.get("OMP_NUM_THREADS") == threads


def test_the_users_choice_overrides_the_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "8"})
    (tmp_path / "cpu.max").write_text("200000 100000\n")
    assert thread_limit(tmp_path) is None
    start_blas_with(1)
    assert os.environ["OMP_NUM_THREADS"] == "8"
