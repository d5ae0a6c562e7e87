import numpy as np
import pytest

from foreplan.support.errors import InputError
from foreplan.support.output import atomic_write, check_output, write_table
from foreplan.support.tables import open_table

LABELS = ["=1+1", "'=1+1", "@home", "-1", "+2", "'-1", "-a", 'say "no", twice', "two\nlines", "1.10", "東京"]


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "parquet"])
def test_labels_and_floats_come_back_exactly(tmp_path, extension):
    values = np.random.default_rng(0).normal(size=len(LABELS)) * np.logspace(-200, 200, len(LABELS))
    path = tmp_path / f"table.{extension}"
    write_table({"state": np.array(LABELS, object), "value": values}, path)
    with open_table(path) as table:
        assert table.labels(table.require("state"))[1] == LABELS
        assert table.numbers(table.require("value")).tolist() == values.tolist()
    assert list(tmp_path.iterdir()) == [path]


def test_formulas_become_text_and_numbers_stay(tmp_path):
    labels = np.fromiter(["=1+1", "-2+3", "-1", "+2", (-1, 2)], object)
    write_table({"state": labels}, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "state\n'=1+1\n'-2+3\n-1\n+2\n\"-1,2\"\n"


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(("name", "message"), [("table.doc", r"\.csv"), ("no/table.csv", "does not exist")])
def test_a_bad_path_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)
