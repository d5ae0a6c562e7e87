import operator
from functools import partial

import numpy as np
import pytest

import foreplan as fp
from foreplan.support.resuming import Store, describe, resume


def squares(folder, count, ran, *, fail_at=None, identity=None):
    def job(number, pulse):
        if number == fail_at:
            raise MemoryError
        ran.append(number)
        return number**2

    store = Store(
        folder, identity or {"power": 2}, encode=lambda n: {"n": n}, decode=operator.itemgetter("n")
    )
    items = {f"n{number}": number for number in range(count)}
    return resume(job, items, store, workers=1, show=lambda done: None, is_finished=lambda got: got != 1)[0]


def test_only_what_is_missing_or_unfinished_runs_again(tmp_path):
    ran = []
    with pytest.raises(MemoryError):
        squares(tmp_path, 5, ran, fail_at=3)
    assert squares(tmp_path, 5, ran) == [0, 1, 4, 9, 16]
    assert squares(tmp_path, 1, ran) == [0]
    assert ran == [0, 1, 2, 1, 3, 4]


def test_a_folder_is_claimed_by_its_first_result(tmp_path):
    with pytest.raises(MemoryError):
        squares(tmp_path, 1, [], fail_at=0, identity={"power": 3})
    squares(tmp_path, 1, [])
    with pytest.raises(fp.InputError, match="its power is 2, not 3"):
        squares(tmp_path, 1, [], identity={"power": 3})
    (tmp_path / "n0.json").write_text("{")
    with pytest.raises(fp.InputError, match=r"n0\.json is damaged"):
        squares(tmp_path, 1, [])


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "n0.json").write_text("mine")
    with pytest.raises(fp.InputError, match="holds other files"):
        squares(tmp_path, 1, [])
    with pytest.raises(fp.InputError, match="cannot be used as a folder"):
        squares(tmp_path / "n0.json", 1, [])


def test_results_from_workers_are_kept_under_their_own_keys(tmp_path):
    store = Store(tmp_path, {}, encode=lambda got: {"got": got}, decode=operator.itemgetter("got"))
    items = {"yes": callable, "no": operator.not_}
    resume(operator.call, items, store, workers=2, show=lambda done: None, is_finished=lambda got: True)
    assert (store.get("yes"), store.get("no")) == (True, False)


class Heap:
    def __init__(self, stones):
        self.stones = stones


def test_descriptions_follow_settings_and_not_addresses():
    def kinds():
        weights = np.zeros(5000)
        weights[2500] = 1
        functions = [lambda state: 0, lambda state: 1, partial(max, 1), partial(max, 2)]
        return [Heap(3), Heap(4), np.zeros(5000), weights, *functions]

    one, other = kinds(), kinds()
    assert list(map(describe, one)) == list(map(describe, other))
    assert len(set(map(describe, one))) == len(one)
