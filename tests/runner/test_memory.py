import pytest

from jaxmdp.runner import memory


@pytest.mark.parametrize(
    ("own", "folder", "name"),
    [("0::/job/step", "", "memory.max"), ("4:memory:/job/step", "memory", "memory.limit_in_bytes")],
)
def test_a_jobs_limit_counts(own, folder, name, tmp_path, monkeypatch):
    step = tmp_path / folder / "job" / "step"
    step.mkdir(parents=True)
    (step / name).write_text("max\n")
    (step.parent / name).write_text("500000000\n")
    (tmp_path / "own").write_text(f"1:cpu:/\n{own}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    memory.check_room("this", 4e8)
    with pytest.raises(MemoryError, match=r"0\.6 GB of memory, and there are 0\.5 GB"):
        memory.check_room("this", 6e8)
