import numpy as np
import pytest

from deadzone import InputError
from deadzone.storage.filters import matching
from deadzone.storage.tables import read_table


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("Status;Cu %;unit\nMine;10,5;2a\nProspect;9;2b\nO'Brien's;<0,5;2a\n;;3\n", "utf-8")
    return read_table(path)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("status = 'Mine'", [0]),
        ('"Cu %" > 9', [0]),
        ('"Cu %" < 1 OR Status IS NULL', [2, 3]),
        ("Status IN ('Prospect', 'O''Brien''s') AND unit LIKE '2%'", [1, 2]),
    ],
)
def test_filters_compare_numbers_as_numbers_and_text_as_text(table, where, rows):
    assert np.flatnonzero(matching(table, where)).tolist() == rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Statsu = 'Mine'", "Did you mean 'Status'"),
        ("\"Statsu\" != 'Mine'", "Did you mean 'Status'"),
        ("Status = 'mine'", "no row meets.*'Mine', 'Prospect'"),
        ("1); DROP TABLE features; --", "fails"),
    ],
)
def test_a_mistaken_filter_is_never_taken_for_a_result(table, where, message):
    with pytest.raises(InputError, match=message):
        matching(table, where)


def test_assays_below_the_limit_count_half_with_decimal_commas(table):
    np.testing.assert_array_equal(table.measurements("Cu %", gaps=True), [10.5, 9, 0.25, np.nan])
