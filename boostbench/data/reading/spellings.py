"""Numbers and dates as people write them.

Each function takes a column's distinct texts, and gives their values under every convention that
it knows, with NaN or NaT for a text that the convention cannot read.
"""

import re

import numpy as np
import pandas as pd

Readings = dict[str, pd.Series]

_CURRENCY = "[$€£¥₹₩]"
# Letters before a number make a code, as in "PC 17599", unless they are known or it has cents.
_CURRENCY_FIRST = (
    rf"[a-z]{{0,3}}{_CURRENCY}|usd|eur|gbp|jpy|cny|chf|cad|aud|inr|brl|sek|nok|dkk|pln|(?:kr|rs)\.?"
    r"|[^\W\d]{1,3}\.?(?= -?[\d.,' ]+[.,]\d\d\)?$)"
)
_NUMBER = re.compile(
    rf"(?P<sign>[-+(]?)(?:(?P<before>{_CURRENCY_FIRST}) ?)?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?\.?(?:e[-+]?[0-9]+)?|inf|infinity|∞)"
    rf"(?P<end>[-)]?)(?: ?(?P<after>%|{_CURRENCY}|°[cf]?)| (?P<unit>[^\W\d][\w/]*))?"
)
DIGITS = {
    ".": r"([1-9]\d{0,2}((,\d\d)*([,'’ ]\d{3})+)|\d*)(\.\d*)?(e[-+]?\d+)?|inf|infinity",
    ",": r"([1-9]\d{0,2}([.'’ ]\d{3})+|\d*)(,\d+)?(e[-+]?\d+)?|inf|infinity",
}

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"(?:(?:t|,? )\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_CLOCK}|(?:19|20)\d\d-\d\d"
_NAMED_MONTH = (
    rf"(?:[a-z]+,? )?(?:\d\d?(?:st|nd|rd|th|\.)?[- /]?{_MONTH}\.?[- /,]*(?:\d\d|\d{{4}})"
    rf"|{_MONTH}\.? (?:\d\d?(?:st|nd|rd|th)?,? )?\d{{4}}){_CLOCK}"
)
_YEAR_LAST = rf"^(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d)({_CLOCK})$"
_TIME_OF_DAY = (
    r"^(\d{1,2})(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?|\.([0-5]\d)\.([0-5]\d)) ?([ap]m)?$"
)


def numbers(texts: pd.Series) -> Readings:
    """By the decimal mark. Signs, brackets, grouped digits and a unit that all share are read."""
    parts, units = _parts(texts)
    digits = parts["digits"].fillna("?").str.replace("∞", "inf")
    # Numbers in different units do not compare.
    digits = digits.mask(units.notna() & (units.nunique() > 1), "?")
    is_negative = parts[["sign", "inner_sign", "end"]].isin(["-", "("]).any(axis=1)

    readings = {}
    for mark, pattern in DIGITS.items():
        grouping = "[,'’ ]" if mark == "." else "[.'’ ]"
        plain = digits.str.replace(grouping, "", regex=True).str.replace(",", ".")
        values = plain.where(digits.str.fullmatch(f"(?:{pattern})"), "nan").to_numpy(object)
        readings[mark] = pd.Series(np.where(is_negative, -1, 1) * values.astype(float))
    return readings


def units(texts: pd.Series) -> pd.Series:
    """Each number's currency or unit, if it has one."""
    return _parts(texts)[1]


def _parts(texts: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    parts = texts.str.replace("−", "-").str.extract(f"^{_NUMBER.pattern}$")
    return parts, parts["before"].fillna(parts["after"]).fillna(parts["unit"])


def dates(texts: pd.Series) -> Readings:
    """By the order of day, month and year. A time with an offset becomes UTC."""
    plain = _timestamps(texts.where(texts.str.fullmatch(f"(?:{_YEAR_FIRST}|{_NAMED_MONTH})")))
    first, second, third, clock = (part for _, part in texts.str.extract(_YEAR_LAST).items())
    # 1.2.10 is a version.
    third = third.mask(texts.str.fullmatch(r"(?:\d\.\d\d?|\d\d\.\d)\.\d\d"))

    def read(day: pd.Series, month: pd.Series, year: pd.Series) -> pd.Series:
        year = year.str.replace(r"^([0-6]\d)$", r"20\1", regex=True)
        year = year.str.replace(r"^(\d\d)$", r"19\1", regex=True)
        text = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + clock
        return plain.fillna(_timestamps(text.where(month.str.fullmatch(r"0?\d|1[0-2]", na=False))))

    readings = {"dmy": read(first, second, third)}
    # With dots the day comes before the month, unless that cannot be.
    is_dotted = texts.str.match(r"\d+\.").all() and readings["dmy"].notna().all()
    readings["mdy"] = readings["dmy"] if is_dotted else read(second, first, third)
    if (is_short := texts.str.match(r"(\d\d[-/.]){2}\d\d(\D|$)")).any():
        readings["ymd"] = read(third, second, first.where(is_short))
    return readings


def starts_with_day(readings: Readings) -> bool:
    """Whether the first field runs through a month's days, and the last through a few years."""
    days = readings["dmy"].dt
    is_whole = readings["dmy"].count() >= readings["ymd"].count()
    return bool(is_whole and days.day.nunique() >= max(28, 2 * days.year.nunique()))


def times_of_day(texts: pd.Series) -> Readings:
    parts = texts.str.extract(_TIME_OF_DAY)
    hours, minutes, seconds, dotted_minutes, dotted_seconds = (
        pd.to_numeric(parts[at]).astype(float) for at in range(5)
    )
    hours = hours.mask(parts[5].notna(), hours % 12 + 12 * parts[5].isin(["pm"]))
    total = 3600 * hours + 60 * minutes.fillna(dotted_minutes)
    return {"": pd.to_timedelta(total + seconds.fillna(dotted_seconds).fillna(0), unit="s")}


def date_order(texts: pd.Series, convention: str) -> str:
    """How `dates` read these texts under a convention: "" if no order was needed."""
    if not texts.str.fullmatch(_YEAR_LAST).any():
        return ""
    if convention == "mdy" and texts.str.match(r"\d+\.").all():
        readings = dates(texts)
        return "dmy" if readings["mdy"] is readings["dmy"] else "mdy"
    return convention or "dmy"


def _timestamps(texts: pd.Series) -> pd.Series:
    def parse(some: pd.Series, spelling: str) -> pd.Series:
        stamps = pd.to_datetime(some.str.upper(), format=spelling, errors="coerce", utc=True)
        return stamps.dt.tz_localize(None).dt.as_unit("us")

    stamps = parse(texts, "ISO8601")  # a hundred times as fast as the other
    return stamps.fillna(parse(texts.where(stamps.isna()), "mixed"))
