import psutil
import pytest

from zonate.runtime import memory


@pytest.mark.skipif(not psutil.LINUX, reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/job/step", {"job/memory.max": 1, "job/step/memory.max": "max"}),
        ("0::/", {"memory.max": 1}),
        ("5:cpu:/\n4:memory:/job/step", {"memory/job/memory.limit_in_bytes": 1}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 1}),
    ],
)
def test_the_limits_of_control_groups_are_heeded(tmp_path, monkeypatch, membership, limits):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text(membership)
    assert memory.available_bytes() > 0
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert memory.available_bytes() == 0
