import pytest

from viewkeel.adapters import memory
from viewkeel.adapters.memory import default_budget_mb, memory_limit


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "4096\n"}),
        ("0::/pod/worker", {"pod/memory.max": "4096", "pod/worker/memory.max": "max"}),
        ("4:memory:/docker/1\n1:cpu:/", {"memory/memory.limit_in_bytes": "4096"}),
    ],
)
def test_the_tightest_limit_on_the_process_counts(tmp_path, membership, files):
    (tmp_path / "own").write_text(membership)
    assert memory_limit(tmp_path, tmp_path / "own") > 2**28
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert memory_limit(tmp_path, tmp_path / "own") == 4096


def test_the_default_budget_is_a_quarter_of_the_limit(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 4 * 2**30)
    assert default_budget_mb() == 1024
