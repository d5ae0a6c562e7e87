import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from foreplan.support.errors import InputError
from foreplan.support.tables import open_table

COLUMNS = {"state": ["1.1", "1.10", "NA"], "next_state": ["1.10", "007", "é"], "reward": [1.0, 0.5, -1234.25]}
EXPECTED = ([[0, 1, 3], [1, 2, 4]], ["1.1", "1.10", "007", "NA", "é"], [1, 0.5, -1234.25])
CLEAN = "state,next_state,reward\n1.1,1.10,1\n1.10,007,0.5\nNA,é,-1234.25\n"
SEMICOLONS = "state;next_state;reward\n1.1;1.10;1\n1.10;007;0,5\nNA;é;-1234,25\n"


def read(source, **options):
    with open_table(source, **options) as table:
        codes, labels = table.labels(table.require("state"), table.require("next_state"))
        return [code.tolist() for code in codes], labels, table.numbers(table.require("reward")).tolist()


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        data = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", ["table.csv", "it's [a]*?.csv.gz"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("state,next_state", " STATE,Next State"),
        CLEAN.replace("-1234.25", '"\u22121,234.25"').replace("0.5", "50%"),
        CLEAN.replace("-1234.25", '"($1,234.25)"').replace("0.5", "$ 0.50"),
        CLEAN.replace("-1234.25", "-£1234.25"),
        SEMICOLONS.replace("-1234,25", "1.234,25- €").replace("0,5", "0,50\xa0€"),
        "\ufeff" + CLEAN,
        CLEAN.replace("é", "e\u0301"),
        "Visits, by state, in May, as exported\n\n" + CLEAN,
        '"A title\non two lines",,\n' + CLEAN,
        SEMICOLONS,
        "Visits, May\n" + SEMICOLONS.replace("1234", "1.234"),
    ],
)
def test_untidy_text_gives_the_clean_result(saved, text, name):
    assert read(saved(text, name)) == EXPECTED


def test_every_format_gives_the_same_result(saved, tmp_path):
    frame = pd.DataFrame(COLUMNS)
    frame.to_parquet(tmp_path / "table.parquet")
    lines = saved("\n".join(map(json.dumps, frame.to_dict("records"))), "table.jsonl")
    frames = (frame, frame.astype({"state": "category"}), frame.set_index("state"), pl.DataFrame(COLUMNS))
    for source in (COLUMNS, *frames, tmp_path / "table.parquet", lines):
        assert read(source) == EXPECTED


def test_frames_keep_their_labels_and_files_give_text(tmp_path):
    frame = pd.DataFrame({"state": [7, 3], "next_state": [3.0, 5.0], "reward": [0, 1]})
    frame.to_parquet(tmp_path / "table.parquet")
    assert repr(read(frame)[1]) == "[7, 3, 5]"
    assert read(tmp_path / "table.parquet")[1] == ["7", "3", "5"]
    assert read({"state": [(0, 1)], "next_state": [" a"], "reward": np.ones(1)})[1] == [(0, 1), " a"]


def test_spaces_in_a_board_are_not_padding(saved):
    boards = read(saved("state,next_state,reward\nX  ,XO ,0\n  X, XO,0\n X ,XO ,0\n"))[1]
    assert boards == ["X  ", "XO ", "  X", " XO", " X "]


def test_workbook_keeps_every_digit_and_names_the_sheets_row(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        for name, last in (("good", 1e-12), ("bad", "many")):
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "A title")
            for row, cells in enumerate([list(COLUMNS), [1, "1.10", 1 / 3], [], [2, 1, last]], 3):
                sheet.write_row(row, 1, cells)
    assert read(path, sheet="good")[1:] == (["1", "1.10", "2"], [1 / 3, 1e-12])
    for sheet, message in (("bad", "row 7 .*many"), (None, "--sheet"), ("other", "no sheet")):
        with pytest.raises(InputError, match=message):
            read(path, sheet=sheet)


def test_in_a_workbook_only_text_may_have_a_point_for_thousands(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        for name, rewards in {"number": [1.234, 5], "text": ["1.234", 5], "clear": ["1.234", "0,5"]}.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate([list(COLUMNS), *(["1.100", "b", reward] for reward in rewards)]):
                sheet.write_row(row, 0, cells)
    assert [read(path, sheet=name)[2] for name in ("number", "clear")] == [[1.234, 5], [1234, 0.5]]
    with pytest.raises(InputError, match=r"row 2.*thousands or decimals"):
        read(path, sheet="text")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_never_guessed(saved, encoding):
    path = saved(CLEAN, encoding=encoding)
    assert read(path, encoding=encoding) == EXPECTED
    with pytest.raises(InputError, match="--encoding"):
        read(path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('a,b,"1,234"', r'line 7 \(state "a"\).*"1,234".*thousands or decimals'),
        ('a,b,"0,5"\na,b,0.5', "line 7.*another decimal mark"),
        ("a,b,$1\na,b,€1\na,b,€2", "line 7.*another currency"),
        ("a,b,(-1)", "line 7.*finite"),
        ("a,b,nan", "line 7.*finite"),
        ("a,b,", 'line 7.*"reward" is empty'),
        ("a, ,1", 'line 7.*"next_state" is empty'),
        ("a,b", "line 7: this row has 2 cells"),
        ("a,b,0,5", "line 7: this row has 4 cells"),
        ('a,b,"1\na,b,2', "line 7"),
    ],
)
@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz"])
def test_a_bad_row_is_refused_with_its_true_line(saved, rows, message, name):
    with pytest.raises(InputError, match=message):
        read(saved(f'Title\n\nstate,next_state,reward\n"two\nlines",b,1\n,,\n{rows}\n', name))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("state,next_state,reward\n", "no rows"),
        ("state,after,reward\na,b,1\n", '"state", "after", "reward".*--next-state'),
        ("state,State,next_state,reward\na,a,b,1\n", "rename one"),
        ("state;next_state;reward\na;b;1.234\n", "thousands or decimals"),
    ],
)
def test_a_bad_table_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))


def test_a_damaged_page_of_parquet_is_refused(tmp_path):
    pd.DataFrame(COLUMNS).to_parquet(path := tmp_path / "table.parquet")
    path.write_bytes(b"PAR1\xff\xff" + path.read_bytes()[6:])
    with pytest.raises(InputError, match=r"table\.parquet: cannot be read"):
        read(path)


def test_places_and_unused_columns(saved):
    with open_table(saved("From,note\na,\nb,\n\nc,\n"), expected=["from"]) as table:
        table.require("state", "from")
        assert (table.unused, table.place([0, 1, 2])) == (["note"], "lines 2-3, 5")


def test_needs_neither_pandas_nor_pyarrow(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["state", "a"])
    script = """
import sys
sys.modules["pandas"] = sys.modules["pyarrow"] = None
import numpy as np
from foreplan.support.output import to_frame, write_table
from foreplan.support.tables import open_table
write_table({"state": np.array(["a"], object)}, "t.parquet")
for source in ("t.parquet", "t.xlsx", {"state": ["a"]}):
    with open_table(source) as table:
        print(table.labels(table.require("state"))[1])
to_frame({})
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "['a']\n" * 3
    assert 'pip install "pandas>=' in run.stderr
