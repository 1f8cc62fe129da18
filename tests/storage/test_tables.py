import geopandas
import numpy as np
import pandas as pd
import pytest

from deadzone import InputError
from deadzone.storage.exports import write_csv
from deadzone.storage.places import coordinates
from deadzone.storage.tables import read_table

CLEAN = pd.DataFrame({"x": [504630.5, 381030.25, 400000.0], "y": [7491400, 7486800, 7400000], "gold": [0, 1, 0]})
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")


def assert_clean(table):
    np.testing.assert_array_equal(coordinates(table, "x", "y"), CLEAN[["x", "y"]])
    assert table.labels("gold").tolist() == [False, True, False]


@pytest.mark.parametrize("wanted", [(), ("x", "y", "gold")])
@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace(",", ";").replace(".", ","),
        TEXT.replace(",", "\t"),
        TEXT.replace(",", "   "),
        TEXT.replace(",", " , ").upper(),
        TEXT.replace("\n", ",\n\n") + ",,,\n",
        "Gold in Lapland\n\n" + TEXT,
        '"Gold, Lapland";;\n;;\n' + TEXT.replace(",", ";"),
        "sep=;\n" + TEXT.replace(",", ";"),
        CLEAN.to_csv(),
        'x,y,gold\n"504,630.5","7,491,400",no\n"381,030.25","7,486,800",Yes\n"400,000","7,400,000",NO\n',
        "x;y;gold\n504.630,5;7 491 400;FALSE\n381.030,25;7 486 800;TRUE\n400.000;7 400 000;false\n",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text, wanted):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert_clean(read_table(tmp_path / "t.csv", wanted))


def test_other_formats(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        pd.DataFrame({"read me": ["soon"]}).to_excel(workbook, sheet_name="notes")
        CLEAN.to_excel(workbook, sheet_name="data", startrow=3, startcol=1, index=False)
    CLEAN.to_parquet(tmp_path / "t.parquet")
    for name in "t.xlsx", "t.parquet":
        assert_clean(read_table(tmp_path / name, ["x", "y"]))
    points = geopandas.GeoDataFrame(CLEAN[["gold"]], geometry=geopandas.points_from_xy(CLEAN.x, CLEAN.y), crs=3067)
    points.to_file(tmp_path / "t.gpkg")
    points.to_parquet(tmp_path / "geo.parquet")
    for table in read_table(tmp_path / "t.gpkg"), read_table(tmp_path / "geo.parquet"):
        np.testing.assert_array_equal(coordinates(table, None, None), CLEAN[["x", "y"]])
        assert (table.crs.to_epsg(), table.names) == (3067, ["gold"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "no rows"),
        ("t.csv", b"x,y\n", "no rows"),
        ("t.csv", TEXT.encode("utf-16"), "UTF-8"),
        ("t.csv", b'x,y\n"1,234",2\n', "decimals or thousands"),
        ("t.csv", b"x,y\n1,2\n1,5,2\n", "line 3"),
        ("t.csv", b"x,y\n1,2\n1,5,2,5\n", "line 3"),
        ("t.csv", b"x,y\n1,2\n1", "line 3: no value"),
        ("t.csv", b"x,x,y\n1,2,3\n", "2 columns named"),
        ("t.csv", b"x;y\n1,5;2,5\n1.25;2,5\n", "decimal point among"),
        ("t.xlsx", b"not a workbook", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        coordinates(read_table(tmp_path / name, ["x", "y"]), "x", "y")


def test_names_have_one_spelling_but_codes_keep_their_case(tmp_path):
    (tmp_path / "t.csv").write_text("x,rock\n1,Basalt\n2,basalt\n3,basalt\n4,Pg\n5,PG\n6,Å\n7,A\u030a\n", "utf-8")
    assert read_table(tmp_path / "t.csv").text("rock").tolist() == ["basalt"] * 3 + ["Pg", "PG", "Å", "Å"]


def test_a_depth_is_not_taken_for_a_no_data_code(tmp_path):
    (tmp_path / "t.csv").write_text("depth,grade\n-999,-999\n-990,1\n-10,2\n")
    table = read_table(tmp_path / "t.csv")
    assert table.measurements("depth").min() == -999
    with pytest.raises(InputError, match="no-data code"):
        table.measurements("grade")


def test_written_text_is_no_formula(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", "@x", "ok"], "b": [-1.5, 2, 3]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=a,b\n'=1+1,-1.5\n'@x,2.0\nok,3.0\n"
