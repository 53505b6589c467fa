import datetime
import io

import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy import io as scipy_io
from scipy import sparse

import plainfit as pf
from plainfit.io.tables import Table, parquet
from plainfit.io.tables.writing import write_csv


def contents(table):
    return {name: table[name].tolist() for name in table}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_cover_a_title_and_a_margin(tmp_path):
    day = datetime.date(2024, 1, 31)
    rows = [
        ["Sales"],
        [],
        [None, "day", "x", "t"],
        [None, day, 1.234, "a\tb"],
        [None, day, "2", "c"],
    ]
    path = workbook(tmp_path / "book.xlsx", Cover=[["k"], [7]], Data=rows)
    table = pf.read_table(path)
    assert contents(table) == {"day": ["2024-01-31"] * 2, "x": [1.234, 2], "t": ["a\tb", "c"]}
    assert table.rows.tolist() == [4, 5]
    assert "'Data', not 'Cover'" in table.notes[-1]
    assert contents(pf.read_table(path, sheet="cover")) == {"k": [7]}
    with pytest.raises(ValueError, match="Did you mean 'Data'"):
        pf.read_table(path, sheet="dat")


def test_a_workbooks_numbers_do_not_depend_on_the_mark_of_its_text(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Data=[["x"], [1.234], ["2.500"], ["3,5"]])
    assert pf.read_table(path)["x"].tolist() == [1.234, 2500, 3.5]
    workbook(path, Data=[["x"], [1.5], ["2.500"]])
    with pytest.raises(ValueError, match=r"Row 3 has '2.500'.*--decimal"):
        pf.read_table(path)
    assert pf.read_table(path, decimal=".")["x"].tolist() == [1.5, 2.5]


def test_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 8)
    columns = {"*": [1, 2, 3], "t": ["a", None, "c"], "ok": [True, False, True], "x": [0.5] * 3}
    path = tmp_path / "data [1].parquet"
    frame = pl.DataFrame(columns | {"__index_level_0__": [7, 8, 9]})
    frame.cast({"t": pl.Categorical}).write_parquet(path)
    assert contents(pf.read_table(path)) == columns


def test_parquet_text_is_tidied_and_read_as_in_any_other_file(tmp_path):
    columns = {"t": [" a ", "", "e\u0308", None], "x": ["1,5", None, " 2 ", "NA"]}
    pl.DataFrame(columns | {"ok": [True, None, False, True]}).write_parquet(path := tmp_path / "p")
    table = pf.read_table(path)
    assert table["t"].tolist() == ["a", None, "ë", None]
    np.testing.assert_array_equal(table["x"], [1.5, np.nan, 2, np.nan])
    np.testing.assert_array_equal(table["ok"], [1, np.nan, 0, 1])
    assert pf.read_table(path, columns=["ok", "t"], text="ok")["ok"][0] == "true"


def test_npy(tmp_path, rng):
    images = rng.integers(0, 256, (5, 8, 8), dtype=np.uint8)
    np.save(tmp_path / "images.npy", images)
    np.testing.assert_array_equal(
        np.asarray(pf.read_table(tmp_path / "images.npy")), images.reshape(5, 64), strict=True
    )
    np.save(tmp_path / "records.npy", np.array([(1.5, "a")], [("x", float), ("t", "U1")]))
    assert contents(pf.read_table(tmp_path / "records.npy")) == {"x": [1.5], "t": ["a"]}
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(ValueError, match="objects"):
        pf.read_table(tmp_path / "objects.npy")


def test_mat(tmp_path):
    X = sparse.csc_array([[1.0, 0], [3, 4]])
    scipy_io.savemat(path := tmp_path / "data.mat", {"X": X, "y": [[5], [6]], "z": [[7]]})
    with pytest.raises(ValueError, match=r"X has 2, y has 2, z has 1.*--variables"):
        pf.read_table(path)
    table = pf.read_table(path, variables=["X", "y"])
    assert contents(table) == {"X1": [1, 3], "X2": [0, 4], "y": [5, 6]}


@pytest.mark.parametrize("start", [b"PAR1", b"PK\x03\x04", b"\x93NUMPY", b"MATLAB 5", b"\x1f\x8b"])
def test_a_damaged_file_is_named(tmp_path, start):
    (path := tmp_path / "broken").write_bytes(start + bytes(range(200)))
    with pytest.raises(ValueError, match=r"^broken"):
        pf.read_table(path)


class TestTable:
    table = Table(["Age", "KM", "Fuel"], [np.arange(3.0), np.ones(3), np.array([*"abc"], object)])

    def test_names_match_in_any_case_or_get_a_suggestion(self):
        assert self.table[["km", "AGE"]].columns == ("KM", "Age")
        with pytest.raises(ValueError, match="Did you mean 'Fuel'"):
            self.table["feul"]
        with pytest.raises(ValueError, match="could be 'ab' or 'AB'"):
            Table(["ab", "AB"], [np.ones(1)] * 2)["Ab"]

    def test_text_is_never_dropped_silently(self):
        with pytest.raises(ValueError, match="text, not numbers, in 'Fuel'"):
            np.asarray(self.table)

    def test_it_serves_as_x(self):
        (X, y), _ = pf.split(self.table.drop("fuel"), self.table["age"], (0.6, 0.4))
        np.testing.assert_array_equal(np.asarray(X)[:, 0], y)


def written(table, **options):
    write_csv([table], file := io.BytesIO(), **options)
    return file.getvalue().decode()


def test_written_text_is_never_a_formula():
    cells = np.array(["=1+1", "@x", "+a", "-1.5", "-", 'a,"b"', None], object)
    lines = ["'=h", "'=1+1", "'@x", "'+a", "-1.5", "-", '"a,""b"""', '""']
    assert written(Table(["=h"], [cells])).splitlines() == lines


def test_written_rows_keep_their_places():
    table = Table(["y"], [np.array([0.1, np.nan, 1 / 3])], np.array([2, 3, 5]))
    assert written(table) == f'y\n0.1\n""\n{1 / 3}\n'
    assert written(table, keep_gaps=True) == f'y\n0.1\n""\n\n{1 / 3}\n'
