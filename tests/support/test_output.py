import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest

from foreplan.support import workbooks
from foreplan.support.errors import InputError, Notice
from foreplan.support.output import atomic_write, check_output, write_table
from foreplan.support.tables import open_table
from foreplan.support.textfiles import label_text

LABELS = ["=1+1", "'=1+1", "@home", "-1", "+2", "'-1", "-a", 'say "no", twice', "two\nlines", "1.10", "東京"]
LABELS += [
    "007",
    "1e5",
    "https://example.org/a?b=1",
    "{=A1}",
    "<r>x</r>",
    "_x0041_",
    "TRUE",
    "#N/A",
    "9" * 20,
]


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "parquet", "xlsx"])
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


def cells_of(path, sheet=1):
    """Each row as (type, text) pairs, straight from the workbook's XML."""
    with zipfile.ZipFile(path) as book:
        root = ElementTree.fromstring(book.read(f"xl/worksheets/sheet{sheet}.xml"))
    assert root.findall(".//{*}f") == root.findall(".//{*}hyperlink") == []
    rows = root.findall(".//{*}row")
    return [[(cell.get("t", "n"), "".join(cell.itertext())) for cell in row] for row in rows]


def test_a_workbook_holds_labels_as_text_and_numbers_as_numbers(tmp_path):
    labels = ["=1+1", "007", "1e5", "https://example.org", 2**53 + 1, 7]
    values = [0.1 + 0.2, -np.inf, np.inf, 1.5, -2.5, 1e-300]
    write_table({"=a": np.array(labels, object), "value": np.array(values)}, tmp_path / "t.xlsx")
    first, second = zip(*cells_of(tmp_path / "t.xlsx"), strict=True)
    assert first == (*(("inlineStr", str(label)) for label in ["=a", *labels[:5]]), ("n", "7"))
    assert [float(text) for _, text in second[1:]] == values
    assert [kind for kind, _ in second[1:]] == ["n", "inlineStr", "inlineStr", "n", "n", "n"]


def test_rows_past_a_sheet_go_on_in_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "SHEET_ROWS", 3)
    with pytest.warns(Notice, match="3 sheets"):
        write_table({"n": np.arange(5)}, tmp_path / "t.xlsx")
    sheets = [[text for ((_, text),) in cells_of(tmp_path / "t.xlsx", sheet)] for sheet in (1, 2, 3)]
    assert sheets == [["n", "0", "1"], ["n", "2", "3"], ["n", "4"]]


@pytest.mark.parametrize("label", ["x" * 32_768, "😀" * 16_384], ids=["letters", "emoji"])
def test_a_label_too_long_for_a_cell_is_refused_and_not_cut(tmp_path, label):
    with pytest.raises(InputError, match="32,767 characters"):
        write_table({"state": np.array([label], object)}, tmp_path / "t.xlsx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ((1, "a"), "1,a"),
        ((), ""),
        ((1, ()), "1,"),
        ((1, (2,)), "1,2"),
        (("a,b", "(c"), '"a,b",(c'),
        ((0, (1, 2)), '0,"1,2"'),
    ],
)
def test_the_text_of_a_tuple(label, text):
    assert label_text(label) == text


def test_labels_that_are_equal_keep_their_own_spelling(tmp_path):
    labels = np.fromiter([(1, 0), (True, 0), (1.0, 0)] * 2, object)
    write_table({"state": labels}, tmp_path / "states.csv")
    assert (tmp_path / "states.csv").read_text().split()[1:] == ['"1,0"', '"True,0"', '"1.0,0"'] * 2
