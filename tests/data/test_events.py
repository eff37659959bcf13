import math
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearwise import InputError
from nearwise.data.interaction_tables import read_interactions
from nearwise.data.io.reader import read_table
from nearwise.data.io.times import duration, moment

EVE = datetime(2020, 12, 31, tzinfo=UTC).timestamp()
MORNING = EVE + 8 * 3600 + 26 * 60


@pytest.fixture(autouse=True)
def far_from_utc(monkeypatch):
    reset = getattr(time, "tzset", lambda: None)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        reset()
        yield
    reset()


@pytest.fixture
def file(tmp_path):
    def write(*lines):
        (tmp_path / "log.csv").write_text("\n".join(lines))
        return tmp_path / "log.csv"

    return write


def kinds_of(log):
    return [log.kind_names[kind] for kind in log.kinds]


def test_a_shop_export_needs_no_flags(file):
    header = "InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID"
    table = read_table(file(header, "1,85A,6,2020-12-31,7", "2,7,1,x,", "C3,85A,-6,2021-01-01,9"))
    with pytest.warns(UserWarning, match="1 row left out where column 'CustomerID' is blank"):
        log = read_interactions(table, "events")
    assert (log.users.tolist(), log.item_ids.tolist()) == ([0, 1], ["85A"])
    assert (kinds_of(log), log.times.tolist()) == (["purchase", "return"], [EVE, EVE + 86400])
    assert "1 row left out" in table.summary()


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["user,item,time", ",1,5", "1,1,2020-12-31", "1,2,soon"], "row 3.*'soon'.*--time-format"),
        (["user,item,time", "1,1,01/01/2020", "1,2,01/02/2020"], "row 2.*ambiguous.*time_format="),
        (["user,item,time", "1,1,31/12/2020", "1,2,12/31/2020"], "row 2.*cannot be read"),
        (["user,item,time", "1,1,20201231", "1,1,20201230", "1,2,20201332"], "row 3.*not a time"),
        (["user,item,time", "1,1,1.6e12", "1,1,1.6e12", "1,2,1.6e9"], "row 3.*unit"),
        (["user,item,time", "1,1,5", "1,2,"], "row 2.*missing"),
        (["user,item,time,event", "1,1,5,view", "1,2,6,"], "row 2.*'event'.*missing"),
        (["user,item,time", ",1,5"], "no row is left"),
        (["user,item,quantity", "1,1,5"], "no time column"),
        (["1,1,5,978300760", "1,2,3,978300761"], "no time column"),
    ],
)
def test_bad_logs_are_explained(file, lines, message):
    with pytest.raises(InputError, match=message):
        read_interactions(file(*lines), "events")


def test_columns_without_names_are_taken_in_order(file):
    log = read_interactions(file("1,1,5,View", "1,2,6,cart", "2,2,6,view"), "events", time="3")
    assert (kinds_of(log), log.times.tolist()) == (["view", "cart", "view"], [5, 6, 6])


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        *((day, EVE) for day in ["2020-12-31", "20201231", 20201231, date(2020, 12, 31)]),
        *((day, EVE) for day in ["31/12/2020", "31.12.2020", "2020/12/31", "December 31st, 2020"]),
        *((int(MORNING) * unit, MORNING) for unit in [1, 10**3, 10**6, 10**9]),
        ("2020-12-31 08:26:00", MORNING),
        ("2020-12-31T08:26:00Z", MORNING),
        ("2020-12-31 08:26:00 UTC", MORNING),
        ("2020-12-31T10:26+02:00", MORNING),
        ("12/31/2020 8:26", MORNING),
        ("12/30/2020 8:26 PM", MORNING - 12 * 3600),
        ("Thu, 31 Dec 2020 04:56:00 -0330", MORNING),
        (20201231082600, MORNING),
        (datetime(2020, 12, 31, 8, 26), MORNING),
        (pd.Timestamp("2020-12-31 09:26", tz="Europe/Paris"), MORNING),
        (3, 3),
    ],
)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("with_users", [False, True])
def test_times_just_work(written, seconds, frame, with_users):
    table = frame({"user": [1], "item": [1], "event_time": [written]})
    assert read_interactions(table, "events", with_users=with_users).times.tolist() == [seconds]


def test_a_format_settles_an_ambiguous_date():
    table = {"item": [1], "time": ["01/02/2021"]}
    assert (
        read_interactions(table, "events", with_users=False, time_format="%m/%d/%Y").times
        == EVE + 2 * 86400
    )
    with pytest.raises(InputError, match=r"row 1.*does not fit"):
        read_interactions(table, "events", with_users=False, time_format="%Y")


@pytest.mark.parametrize("items", [[9, 2, 9], ["b", "10", "b"]])
def test_a_small_frame_reads_as_any_table_does(items):
    frame = pd.DataFrame(
        {"item": items, "time": [3, 1, 2], "action": [" View", "view", "buy"], "qty": [1, 1, -1]}
    )
    quick, general = (
        read_interactions(form, "events", with_users=False) for form in (frame, read_table(frame))
    )
    for first, second in zip(vars(quick).values(), vars(general).values(), strict=True):
        np.testing.assert_array_equal(first, second, strict=True)
    assert kinds_of(quick) == ["view", "view", "return"]
    assert len(read_interactions(frame[:0], "events", with_users=False).times) == 0


def test_moments_and_durations():
    days = [date(2020, 12, 31), np.datetime64("2020-12-31"), pd.Timestamp("2020-12-31")]
    assert {moment("now", day) for day in [*days, "2020-12-31", EVE * 1000, str(EVE)]} == {EVE}
    spans = [timedelta(14), pd.Timedelta(days=14), np.timedelta64(2, "W"), "2 weeks", "336h", "14"]
    assert {duration("half_life", span) for span in [*spans, 14]} == {14 * 86400}
    assert duration("half_life", "inf") == duration("half_life", math.inf) == math.inf


@pytest.mark.parametrize("read", [moment, duration])
@pytest.mark.parametrize("bad", ["soon", "3m", math.nan, pd.NaT, True, None, [1], -math.inf])
def test_bad_moments_and_durations_are_refused(read, bad):
    with pytest.raises(InputError, match="given must be"):
        read("given", bad)
