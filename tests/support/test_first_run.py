from foreplan.support import first_run


def test_only_a_long_wait_is_told_of_and_only_once(monkeypatch):
    run, told, times = first_run.FirstRun(), [], iter([5.0, 5.0, 5.5, 6.5, 9.0])
    monkeypatch.setattr(first_run, "monotonic", lambda: next(times))
    run.tell = lambda: told.append(1)
    counts = []
    for _ in range(4):
        run.note_compiling()
        counts.append(len(told))
    assert counts == [0, 0, 1, 1]
