import shutil
import time

import pytest

from tests.sandbox.helpers import linux_only, run, value
from toolkiln.sandbox.host.time_zone import rule_of

pytestmark = linux_only

CLOCK = """
import time
from datetime import date, datetime
import pandas as pd
winter, summer, long_ago = 1704110400, 1719871200, 86400 * 200
ahead = lambda local: round((local - pd.Timestamp.now("UTC").tz_localize(None)).total_seconds() / 900)
seen = repr([
    [str(datetime.fromtimestamp(moment)) for moment in (winter, summer, long_ago)],
    str(date.fromtimestamp(summer)), str(pd.Timestamp.fromtimestamp(summer)),
    datetime(2024, 7, 1).timestamp(), ahead(datetime.now()), ahead(pd.Timestamp.now()), time.tzname,
])
seen
"""


@pytest.fixture
def set_zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_zone(name):
            patch.delenv("TZ", raising=False) if name is None else patch.setenv("TZ", name)
            time.tzset()

        yield set_zone
    time.tzset()


def seen_here():
    names = {}
    exec(CLOCK, names)
    return names["seen"]


@pytest.mark.parametrize(
    "zone", ["Pacific/Auckland", ":America/St_Johns", "<+0545>-5:45", "", "Nowhere", None]
)
def test_code_sees_the_clock_as_the_users_python_does(tight, unconfined, set_zone, people, zone):
    set_zone(zone)
    assert value(tight, CLOCK) == value(tight, CLOCK, people) == value(unconfined, CLOCK) == seen_here()


def test_a_zone_file_outside_the_sandboxs_reach_is_used(tight, set_zone, tmp_path):
    set_zone(str(shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", tmp_path / "zone")))
    assert "2024-01-01 21:00:00" in value(tight, CLOCK)


def test_a_file_that_is_no_zone_is_not_handed_over(tight, set_zone, people):
    set_zone(str(people))
    assert (
        run(tight, "import os; open(os.environ['TZ'].lstrip(':')).read()").fault.exception
        == "PermissionError"
    )
    assert value(tight, CLOCK) == seen_here()


@pytest.mark.parametrize(
    "zone", ["Europe/London", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"]
)
def test_without_zone_files_a_rule_gives_the_same_hours(set_zone, zone):
    def offsets():
        return [time.localtime(moment).tm_gmtoff for moment in range(1704067200, 1767225600, 1800)]

    set_zone(zone)
    real = offsets()
    set_zone(rule_of(2024))
    assert offsets() == real
