"""Dates as days since 1970, and times of day as hours."""

import polars as pl

_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DAY = (
    r"(?:\d{4}|\d\d?)[-/]\d\d?[-/](?:\d{4}|\d\d?)",
    r"\d{4}\.\d\d?\.\d\d?|\d\d?\.\s?\d\d?\.\s?\d{4}|\d\d\.\d\d\.\d\d",
    rf"(?:\d\d?{_NAME}[a-z]*|(?:\d{{4}}|\d\d?)[-/. ]+{_NAME}[a-z]*[-/., ]+)(?:\d{{4}}|\d\d)",
    rf"{_NAME}[a-z]*[-/. ]+\d\d?(?:st|nd|rd|th)?[-/, ]+(?:\d{{4}}|\d\d)",
    rf"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])$|{_NAME}[a-z]*(?:[- ]\d{{4}}|-\d\d)$",
)
_CLOCK = r"(\d{1,4})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?\s?([ap]m)?"
_ZONE = r"\s?(?:z|utc|[a-z]{2,3}t|([-+])(\d\d):?(\d\d)?)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?"
_FIELDS = "day", "hour", "minute", "second", "half", "sign", "zone_hour", "zone_minute"

LIKE_A_DATE = rf"^{_WEEKDAY}({'|'.join(_DAY)})(?:(?:t|,?\s+){_CLOCK}{_ZONE})?$"
LIKE_A_TIME = r"^\d{1,4}:\d\d(?::\d\d(?:\.\d+)?)?\s?(?:[ap]m)?$|^\d\d?\.\d\d\.\d\d$"

# A year in full beside a month's name, or that name first, leaves no doubt of the order.
_FORMATS = "%Y-%m-%d", "%d-%b-%Y", "%Y-%b-%d", "%b-%d-%Y", "%b-%d-%y"
_BY_ORDER = {
    "dmy": ("%d-%m-%Y", "%d-%m-%y", "%d-%b-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y", "%d-%b-%y"),
    "ymd": ("%y-%m-%d", "%y-%b-%d"),
}
_TO_DASHES = {
    r"(\d)(?:st|nd|rd|th)": "$1",
    f"({_NAME})[a-z]*": "-$1-",
    r"[-/.,\s]+": "-",
    "^-": "",
    r"^([a-z]+)-(\d+)$": "$1-1-$2",  # A month stands for its first day.
    r"^(\d+-\d+)$": "$1-1",
}


def parse_times(cells: pl.Series) -> pl.Series:
    """Return hours, and null where a cell is no time. A duration may exceed 24 hours."""
    lower = cells.str.to_lowercase()
    lower = lower.set(~lower.str.contains(LIKE_A_TIME).fill_null(False), None)
    parts = lower.str.extract_groups(f"^{_CLOCK}$").struct.rename_fields(_FIELDS[1:5])
    return parts.struct.unnest().select(_hours()).to_series()


def parse_dates(cells: pl.Series, order: str) -> pl.Series:
    """Return days since 1970 in UTC, and null where a cell is no date in this `order`."""
    parts = cells.str.to_lowercase().str.extract_groups(LIKE_A_DATE).struct.rename_fields(_FIELDS)
    day = pl.col("day")
    for pattern, replacement in _TO_DASHES.items():
        day = day.str.replace_all(pattern, replacement)
    frame = parts.struct.unnest().with_columns(day)
    is_full = pl.col("day").str.contains(r"\d{4}")
    # polars would take a single digit for a year.
    has_year = pl.col("day").str.contains(r"^(?:\d\d|[a-z])" if order == "ymd" else r"\d\d$")
    date = pl.coalesce(
        pl.when(is_full if "%Y" in form else ~is_full & has_year)
        .then("day")
        .str.to_date(form, strict=False)
        for form in (*_FORMATS, *_BY_ORDER[order])
    )
    is_late = ~is_full & (date.dt.year() > 2068)  # Short years end there, as POSIX has it.
    days = pl.when(is_late).then(date.dt.offset_by("-100y")).otherwise(date).cast(pl.Float64)
    zone = _number("zone_hour") + _number("zone_minute") / 60
    zone = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    hours = pl.when(pl.col("hour").is_null()).then(0).when(_hours() <= 24).then(_hours() - zone)
    return frame.select(days + hours / 24).to_series()


def date_readings(cells: pl.Series, usual: str | None) -> dict[str, pl.Series]:
    """Return the days under each of the orders in which the most cells are dates."""
    orders = ["ymd"] if cells.str.contains(r"^\d{4}").all() else list(_BY_ORDER)
    readings = {order: parse_dates(cells, order) for order in orders}
    most = max(days.count() for days in readings.values())
    readings = {order: days for order, days in readings.items() if days.count() == most}
    if "dmy" in readings and cells.str.contains(r"^\d\d?\.\s?\d\d?\.").any():
        readings.pop("mdy", None)  # Nobody writes the month first with dots,
    is_year_first = usual == "ymd" or cells.str.contains(r"^\d{4}").any()
    if len(readings) > 1 and not is_year_first and cells.str.contains(r"^\d\d?[/.]\s?\d").any():
        readings.pop("ymd", None)  # and few a short year, unless other dates have it first.
    return readings


def from_temporal(cells: pl.Series) -> pl.Series:
    """Return typed dates as days and typed times as hours, with the bits that their text gives."""
    if cells.dtype == pl.Date:
        return cells.cast(pl.Float64)
    cell = pl.first() if cells.dtype == pl.Time else pl.first().dt.convert_time_zone("UTC")
    seconds = (cell.dt.second().cast(pl.Int64) * 10**9 + cell.dt.nanosecond()) / 1e9
    hours = cell.dt.hour() + cell.dt.minute().cast(pl.Float64) / 60 + seconds / 3600
    value = hours if cells.dtype == pl.Time else cell.dt.date().cast(pl.Float64) + hours / 24
    return cells.to_frame().select(value).to_series()


def _hours() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Float64, strict=False), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    is_valid = (_number("minute") < 60) & (_number("second") < 61)
    return pl.when(is_valid).then(hour + _number("minute") / 60 + _number("second") / 3600)


def _number(field: str) -> pl.Expr:
    return pl.col(field).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
