"""One reading of a cell, and of the rows around a table's data."""

import gzip
import tarfile
import zipfile
from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deadzone import InputError
from deadzone.storage.filters import matching
from deadzone.storage.places import coordinates
from deadzone.storage.tables import read_table


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", **options)

    return read


def spelt(value, decimals, mark, group, minus):
    return f"{value:,.{decimals}f}".translate({ord(","): group, ord("."): mark, ord("-"): minus})


@settings(max_examples=300)
@given(
    cents=st.lists(st.integers(-(10**11), 10**11) | st.integers(-5000, 5000), min_size=1, max_size=6),
    decimals=st.integers(0, 4),
    marks=st.sampled_from([(".", ""), (".", ","), (".", " "), (".", "'"), (",", ""), (",", "."), (",", "\u00a0")]),
    minus=st.sampled_from("-\u2212"),
    separator=st.sampled_from(",;\t"),
    bound=st.sampled_from(["", "", "<", "> "]),
)
def test_numbers_in_any_spelling_come_back_equal_or_are_refused(
    tmp_path_factory, cents, decimals, marks, minus, separator, bound
):
    """The file has one spelling, and a column of coordinates that shows its decimal mark."""
    values = np.array(cents) / 10**decimals
    cells = [spelt(value, decimals, *marks, minus) for value in values]
    if bound and values[0] > 0:
        cells[0], values[0] = bound + cells[0], values[0] / 2 if bound == "<" else values[0]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    pd.DataFrame({"x": f"27{marks[0]}5", "v": cells}).to_csv(path, sep=separator, index=False)
    try:
        np.testing.assert_allclose(read_table(path, ["x", "v"]).numbers("v"), values, rtol=1e-14)
    except InputError as error:
        assert "decimals or thousands" in str(error) and (separator, marks) == (",", (",", "."))


@pytest.mark.parametrize(
    "text",
    [
        'x,density,sheets\n1,2.671,"1,2"\n2,2.650,"3,4"\n',
        "x;density\n1;2.671\n2;2.650\n3;2.702\n4;2,7\n",
        "x;density\n1,5;2,671\n2,5;2,650\n3,5;2,702\n4,5;2.7\n",
    ],
)
def test_an_odd_cell_never_turns_decimals_into_thousands(table, text):
    with pytest.raises(InputError, match="decimals or thousands"):
        table(text).numbers("density")


def test_a_typed_number_is_never_parsed_again(tmp_path):
    pd.DataFrame({"density": [2.671, 2.65, "<2,5"], "sheets": ["1,2", "3,4", "5,6"]}).to_excel(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").numbers("density").tolist() == [2.671, 2.65, 1.25]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [("<LOD", "detection limit"), ("b.d.l.", "detection limit"), ("lost", "not a number"), ("3 ppm", "its unit")],
)
def test_a_column_of_numbers_stays_one_however_many_cells_are_odd(table, odd, cause):
    read = table("x,Au\n" + "".join(f"{row},{odd if row > 4 else row + 0.5}\n" for row in range(60)))
    assert read.is_numeric("Au")
    for use in lambda: read.measurements("Au"), lambda: matching(read, "Au > 1"):
        with pytest.raises(InputError, match=f"column 'Au', lines 7, .*{cause}"):
            use()


def test_a_few_numbers_do_not_make_text_numeric(table):
    read = table("x,rock\n1,granite\n2,basalt\n3,7\n4,granite\n5,slate\n")
    assert not read.is_numeric("rock") and matching(read, "rock = 7").sum() == 1
    with pytest.raises(InputError, match="'granite' is not a number"):
        matching(read, "rock > 5")


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("tonnes > 5000", [1, 3]),
        ("5000 < [tonnes] AND tonnes BETWEEN 1 AND 13000", [1]),
        ("code IN ('2a', '7')", [0, 3]),
        ("found >= '1996-01-01'", [0, 2]),
        ("length(code) > 1 AND tonnes < 2000", [0, 2]),
    ],
)
def test_a_filter_orders_numbers_and_dates_as_what_they_are(table, where, rows):
    text = "tonnes;code;found\n950,5;2a;23/04/1996\n12 054,4;3;30/01/1995\n<5;11;01/02/2001\n1.500.000;7;\n"
    assert np.flatnonzero(matching(table(text), where)).tolist() == rows


def test_a_filter_orders_dates_with_names_of_months(table):
    assert matching(table("x,found\n1,13 Jan 2004\n2,28 Feb 2001\n"), "found > '2003-01-01'").tolist() == [True, False]


def test_negative_limits_are_asked_about_and_signed_data_are_not(table):
    random = np.random.default_rng(0)
    assays, signed = random.lognormal(2, 1, 200).round(1), random.normal(3, 2, 200)
    columns = {"As": np.where(assays < 5, -5, assays), "anomaly": signed.round(2), "celsius": signed.round()}
    read = table(pd.DataFrame(columns).to_csv(index=False))
    with pytest.raises(InputError, match=r"below the detection limit of 5.*negatives ="):
        read.measurements("As")
    assert read.measurements("anomaly").min() < 0 and read.measurements("celsius").min() < 0
    assert replace(read, negatives={"as": "limits"}).measurements("As").min() == 2.5
    assert replace(read, negatives="values").measurements("As").min() == -5


@pytest.mark.parametrize("quotes", [{3: '"Old'}, {3: '"Old', 9: 'road"'}, {1: '"a" b', 2: '5" pipe', 7: '"', 8: '"'}])
def test_stray_quotes_swallow_no_row(table, quotes):
    text = "id\tplace\tlat\n" + "".join(f"{row}\t{quotes.get(row, 'farm')}\t{row}.5\n" for row in range(12))
    assert table(text).numbers("lat").tolist() == [row + 0.5 for row in range(12)]
    if len(quotes) < 3:
        with pytest.raises(InputError, match="line 5: a cell opens a quote"):
            table(text.replace("\t", ","))


def test_real_quotes_hold_separators_and_lines_together(table):
    read = table('x\tnote\n1\t"two\nlines"\n2\t"a\tb"\nbad\t"say ""hi"""\n')
    assert read.text("note").tolist() == ["two\nlines", "a\tb", 'say "hi"']
    with pytest.raises(InputError, match="line 5"):
        read.numbers("x")


@pytest.mark.parametrize(
    ("above", "below", "lines"),
    [
        (",m,m,ppm\n", "", [2]),
        ("", "Total,,,10\nMean,,,2.5\n", [6, 7]),
        ("", ",14,26,10\n\nSource: the survey\n", [6, 8]),
        (",-,-,-\n", "", [2]),
        ("", "name,x,y,Au\n", [6]),
    ],
)
def test_units_totals_and_notes_are_left_out_and_listed(table, above, below, lines):
    read = table(f"name,x,y,Au\n{above}a,2,5,1\nb,3,6,2\nc,4,7,3\nd,5,8,4\n{below}")
    assert read.numbers("Au").tolist() == [1, 2, 3, 4] and list(read.left_out) == lines


def test_data_that_only_resemble_a_margin_stay(table):
    read = table("x,digest,Au\n1,Total,<LOD\n2,Partial,2\n3,Partial,3\n4,Total,4\n")
    assert len(read.frame) == 4 and not read.left_out


@pytest.mark.parametrize(
    "spelling",
    ["24°26'01.4\"S", "S 24 26 01.4", "-24:26:01.4", "24d26m01.4s S", "24º26’01,4”s", "24°26.02333'S", "24.433722 S"],
)
def test_degrees_minutes_and_seconds(table, spelling):
    text = pd.DataFrame({"lon": ["27d04m17.5s", "27.5"], "lat": [spelling, "-0°30'"]}).to_csv(index=False)
    np.testing.assert_allclose(
        coordinates(table(text), "lon", "lat"), [[27.071528, -24.433722], [27.5, -0.5]], atol=1e-6
    )


@pytest.mark.parametrize(
    ("lat", "cause"), [("24°61'S", "not an angle"), ("24°26'E", "is no y"), ("<24", "not a place")]
)
def test_an_angle_that_cannot_be(table, lat, cause):
    with pytest.raises(InputError, match=cause):
        coordinates(table(f"a,b\n27,{lat}\n28,-24\n"), "a", "b")


def test_another_encoding_is_named_only_where_it_matters(table):
    text = "x,status\n1,Mine\n2,Gîte\n"
    assert table(text, "cp1252").numbers("x").tolist() == [1, 2]
    with pytest.raises(InputError, match=r"line 3.*encoding"):
        matching(table(text, "cp1252"), "status IN ('Mine', 'Gîte')")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_given_encoding(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("x,Höhe\n1,Gîte\n", encoding)
    assert read_table(tmp_path / "t.csv", encoding=encoding).text("Höhe").tolist() == ["Gîte"]


def mines(folder, encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    frame = geopandas.GeoDataFrame(
        {"status": ["Mine", "Gîte"]}, geometry=geopandas.points_from_xy([1, 2], [3, 4]), crs=4326
    )
    frame.to_file(folder / "mines.shp", encoding=encoding)
    return folder / "mines.shp"


def test_a_shapefile_that_states_no_encoding_is_utf8(tmp_path):
    for encoding in "utf-8", "cp1252":
        (path := mines(tmp_path / encoding, encoding)).with_suffix(".cpg").unlink()
        assert read_table(path, encoding=encoding).text("status").tolist() == ["Mine", "Gîte"]
    assert read_table(tmp_path / "utf-8/mines.shp").text("status").tolist() == ["Mine", "Gîte"]
    with pytest.raises(InputError, match="encoding"):
        read_table(path).text("status")


def test_files_in_archives(tmp_path):
    folder = mines(tmp_path / "in").parent
    with zipfile.ZipFile(tmp_path / "gis.zip", "w") as zipped, tarfile.open(tmp_path / "gis.tar.gz", "w:gz") as tarred:
        zipped.writestr("__MACOSX/._mines.shp", "junk")
        for file in folder.iterdir():
            zipped.write(file, f"download/data/{file.name}")
            tarred.add(file, f"data/{file.name}")
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as zipped:
        zipped.writestr("0012.csv", "status\tx\nMine\t1\nGîte\t2\n")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress("status,x\nMine,1\nGîte,2\n".encode()))
    marks = [
        f"<Placemark><name>{name}</name><Point><coordinates>1,2</coordinates></Point></Placemark>" for name in "abc"
    ]
    with zipfile.ZipFile(tmp_path / "t.kmz", "w") as zipped:
        folders = f"<Folder><name>Mine</name>{marks[0]}</Folder><Folder><name>Gîte</name>{marks[1]}</Folder>"
        zipped.writestr("doc.kml", f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>')
    for name in "gis.zip", "gis.tar.gz", "table.zip", "t.csv.gz", "t.kmz":
        assert read_table(tmp_path / name).text("folder" if name == "t.kmz" else "status").tolist() == ["Mine", "Gîte"]
    assert len(read_table(tmp_path / "t.kmz", layer="Mine").frame) == 1

    (tmp_path / "t.7z").write_bytes(b"7z\0")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "gis.zip").read_bytes()[:300])
    with zipfile.ZipFile(tmp_path / "maps.zip", "w") as zipped:
        zipped.writestr("map.pdf", "")
    for name, cause in ("t.7z", "Unpack it"), ("cut.zip", "not a whole zip"), ("maps.zip", "no GIS file and no table"):
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / name)
