import pandas as pd
import pytest

from deadzone import InputError
from deadzone.storage.dates import read_times
from deadzone.storage.tables import read_table


def days(folder, cells, order=None):
    pd.DataFrame({"sold": cells, "price": 1}).to_csv(folder / "sales.csv", index=False)
    return read_times(read_table(folder / "sales.csv"), "sold", order).tolist()


def test_mixed_spellings_are_one_day(tmp_path):
    spellings = ["1970-02-13", "13/02/1970", "2-13-1970", "13.2.1970", "13 Feb 1970", "February 13, 1970", "19700213"]
    assert days(tmp_path, [*spellings, "1970/02/13 12:00", "1970-02-13T02:00+02:00"]) == [43] * 7 + [43.5, 43]


def test_clear_dates_settle_the_order_of_the_others(tmp_path):
    assert days(tmp_path, ["01/02/1970", "13/01/1970"]) == [31, 12]
    assert days(tmp_path, ["01/02/1970", "01/13/1970"]) == [1, 12]
    assert days(tmp_path, ["01/02/1970", "01/03/1970"], "day-first") == [31, 59]


def test_numbers_are_taken_as_they_are(tmp_path):
    assert days(tmp_path, ["1996", "1997.5"]) == [1996, 1997.5]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1970-01-05", "01/02/1970"], "line 3: '01/02/1970' could have the day or the month first"),
        (["13/01/1970", "01/13/1970", "01/02/1970"], "line 4.*day or the month"),
        (["1970-01-05", "4/23/96"], "four-digit year"),
        (["1970-01-05", "31/02/1970"], "'31/02/1970' is not a date"),
        (["23041996", "01051996"], "not a clear date"),
        (["1970-01-05", ""], "no value"),
    ],
)
def test_unclear_dates_are_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        days(tmp_path, cells)
