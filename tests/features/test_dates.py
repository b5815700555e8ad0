import numpy as np
import pandas as pd
from feature_tables import column, fit, names, table

from surefit._features.dates import calendar


def test_calendar_parts_match_pandas():
    seconds = np.random.default_rng(0).integers(-3e9, 5e9, 500)
    seconds[:100] -= seconds[:100] % 3600
    at = pd.to_datetime(seconds, unit="s")
    weekday = at.day_of_week
    parts = (at.year, at.month, at.day, weekday, at.day_of_year, at.hour, at.minute, weekday > 4)
    np.testing.assert_array_equal(calendar(seconds / 86400)[:, 1:], np.column_stack(parts))
    assert np.isnan(calendar(np.array([np.nan, np.inf]))).all()


def test_only_parts_that_vary_are_kept():
    transform, x = fit(table(d=("date", 19723 + np.arange(10.0))), numbers="raw")
    assert names(transform) == ["d: days", "d: day", "d: weekday", "d: day of year"]
    assert x[:, 0].tolist() == list(range(10))
    assert transform.features[0].center == 19723


def test_a_line_through_the_waves_follows_the_seasons_and_the_week():
    days = 18000 + np.arange(800.0)
    y = np.cos(2 * np.pi * (days - 40) / 365.2425) + ((days + 3) % 7 == 2)
    transform, x = fit(table(d=("date", days)))
    assert not any("daily" in name for name in names(transform))
    centred = y - y.mean()
    np.testing.assert_allclose(x @ np.linalg.lstsq(x, centred)[0], centred, atol=1e-6)


def test_two_dates_give_the_time_between_them():
    data = table(born=("date", [1, 5, np.nan, 9]), left=("date", [11, 6.5, 3, 9]))
    transform, x = fit(data, numbers="raw")
    np.testing.assert_array_equal(column(transform, x, "left - born"), [10, 1.5, np.nan, 0])
    assert sum("missing" in name for name in names(fit(data)[0])) == 1
