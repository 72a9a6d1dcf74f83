"""A snippet is Python that builds a trial's model in its own library, without boostbench.

It takes the table as a pandas DataFrame named `frame`, or reads a file that a plain `read_csv`
would misread. It leaves `model` fitted and `features` ready for new rows. A user's names enter it
through `repr` alone, so they stay text.
"""

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

import numpy as np

from boostbench.data import Dataset
from boostbench.data.reading.spellings import DIGITS
from boostbench.data.scaling import TargetScale
from boostbench.libraries.adapter import QUERY_ARGUMENTS, Construction

_LINE_WIDTH = 80

# What reads a column whose text takes more than a cast to float, by the kind of its spelling.
_READERS = {
    "levels": """
def as_levels(column, replaced):
    text = column.astype("string").str.strip().str.replace(r'^"([^"]*)"$', r"\\1", regex=True)
    if column.dtype.kind == "f":
        text = text.str.removesuffix(".0")
    return text.replace("", None).replace(replaced)""",
    "numbers": rf'''
def as_numbers(column, decimal, unit="", bare=1):
    """Words are missing. A number without the unit is multiplied by `bare`."""
    if column.dtype.kind in "iuf":
        return column * bare
    digits = {{
        ".": r"{DIGITS["."]}",
        ",": r"{DIGITS[","]}",
    }}[decimal]
    text = column.astype("string").fillna("").str.normalize("NFKC").str.lower().str.strip(' \t"')
    text = text.str.replace("−", "-").str.replace("∞", "inf")
    number = text.str.replace(unit, "").str.lstrip(" (+-").str.rstrip(" )-")
    number = number.where(number.str.fullmatch(f"(?:{{digits}})"), "").replace("", "nan")
    sizes = number.str.replace(rf"[^\w{{decimal}}+-]", "", regex=True).str.replace(",", ".")
    sizes = sizes.astype(object).astype(float)
    sizes = sizes.where(text.str.contains(unit, regex=False), sizes * bare)
    return sizes.mask(text.str.contains(r"^\D*[-(]|-$"), -sizes)''',
    "dates": r'''
def as_dates(column, order="mdy"):
    """In seconds since 1970, so that new rows are on the same scale."""
    if column.dtype.kind != "M":
        fields = "-".join(rf"\{order.index(field) + 1}" for field in "ymd")
        text = column.astype("string").str.strip(' \t"')
        column = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)", fields, regex=True)
        column = column.str.replace(r"^([0-6]\d-\d+-)", r"20\1", regex=True)
        column = column.str.replace(r"^(\d\d-\d+-)", r"19\1", regex=True)
    dates = pd.to_datetime(column, format="mixed", errors="coerce", utc=True)
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()''',
    "durations": r'''
def as_durations(column):
    """In seconds; of a time of day, since midnight."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    clock = r"(\d+)[:.](\d+)(?:[:.]([\d.]+))? ?([ap]m)?"
    parts = column.astype("string").str.lower().str.extract(clock)
    hours, minutes, rest = (parts[at].astype(float) for at in range(3))
    hours = hours.mask(parts[3].notna(), hours % 12 + 12 * parts[3].isin(["pm"]))
    return 3600 * hours + 60 * minutes + rest.fillna(0)''',
}
_READ_TEXT = """\
text = pd.read_csv(path, dtype=str, keep_default_na=False, **options)
for name in text.columns.intersection(text_columns):
    rows[name] = text[name]"""
_CHECK_TEXT = """\
for name in rows.columns.intersection(text_columns):
    if rows[name].dtype.kind in "iuf" or rows[name].isna().any():
        raise ValueError(f"pandas has changed the text of {name!r}; use read_table(path)")"""

_LEVELS = "levels = {name: pd.factorize(train[name], sort=True)[1] for name in categorical}"
_COMMONEST_LEVELS = """\
for name in categorical:  # the library takes no more than {most} levels
    counts = train[name].value_counts()[levels[name]].to_numpy()
    levels[name] = levels[name][np.sort(np.argsort(-counts, kind="stable")[:{most}])]"""
_CODE_LEVELS = """\
for name in categorical:  # a new level is missing
    codes = levels[name].astype(object).get_indexer(X[name].astype(object))
    X[name] = np.where(codes < 0, np.nan, codes)"""
_DISTINCT = "distinct = {name: np.unique(train[name].dropna().astype(float)) for name in ranked}"
RANK = """\
for name in ranked:  # float32 could not hold these values, but it holds their order
    values = X[name].to_numpy(float, na_value=np.nan)
    X[name] = np.where(np.isnan(values), np.nan, np.searchsorted(distinct[name], values))"""
_RESCALING = '''
def rescaled(y):
    """Clear of the library's tolerances. The model still predicts in your units."""
    return y / {unit!r} - {shift!r}


def restored(y):
    return (y.astype(float) + {shift!r}) * {unit!r}'''


def write_snippet(construction: Construction, dataset: Dataset, scale: TargetScale) -> str:
    """`scale` is the one in which the library is given the target."""
    imports = [f"from {construction.module} import {construction.name}"]
    imports += ["from sklearn.compose import TransformedTargetRegressor"] * bool(scale)
    parts = [
        "\n".join(["import numpy as np", "import pandas as pd", *imports]),
        *reading(dataset),
        *_features(construction, dataset),
        *[_RESCALING.format(unit=scale.unit, shift=scale.shift / scale.unit)] * bool(scale),
        _fitting(construction, dataset, scale),
    ]
    return "\n\n\n".join(part.strip("\n") for part in parts) + "\n"


def reading(dataset: Dataset) -> Iterator[str]:
    """`typed`, which makes of pandas' columns what boostbench made of them, if that differs."""
    parsing, lines = dataset.parsing, []
    if parsing.path:
        texts = [name for name, spelling in parsing.spellings.items() if spelling.needs_text]
        settings = [_setting(name, value) for name, value in parsing.read_csv.items()]
        reading = ["options = dict(", *settings, ")"] if settings else ["options = {}"]
        reading.append("rows = pd.read_csv(path, **options)")
        if texts:
            note = "# pandas would take these columns' text for numbers, or for missing values."
            yield f"{note}\n{_listing('text_columns', texts)}"
            reading.append(_READ_TEXT)
        yield function("read_table", *reading, "return rows", argument="path")
        lines += [_CHECK_TEXT] * bool(texts)
    names = [dataset.target, *(column.name for column in dataset.columns)]
    if "names" in parsing.read_csv or any(map(str.isdecimal, names)):
        lines.insert(0, "rows = rows.rename(columns=lambda name: str(name).strip())")
    for name, spelling in parsing.spellings.items():
        column = value = f"rows[{name!r}]"
        if spelling.kind == "levels" or spelling.replaced:
            value = f"as_levels({column}, {spelling.replaced!r})"
        if spelling.kind != "levels":
            value = f"as_{spelling.kind}({', '.join([value, *map(repr, spelling.arguments)])})"
        is_feature = any(name == each.name for each in dataset.columns)
        lines.append(f"if {name!r} in rows:\n    " * (not is_feature) + f"{column} = {value}")
    if parsing.missing_codes:
        codes = ", ".join(
            repr(code) if isinstance(code, str) or np.isfinite(code) else f"float('{code}')"
            for code in parsing.missing_codes
        )
        lines.append(f"rows = rows.mask(rows.isin([{codes}]))")
    kinds = {each.kind for each in parsing.spellings.values()}
    kinds |= {"levels" for each in parsing.spellings.values() if each.replaced}
    yield from (source for kind, source in _READERS.items() if kind in kinds)
    if lines:
        yield function("typed", "rows = rows.copy()", *lines, "return rows")


def _features(construction: Construction, dataset: Dataset) -> Iterator[str]:
    """All that is learnt about the columns comes from the training rows."""
    columns, most = dataset.columns, construction.most_levels
    categorical = [each.name for each in columns if each.levels is not None]
    ranked = [each.name for each in columns if each.is_ranked]
    typed = "typed({})" if any(each.startswith("def typed") for each in reading(dataset)) else "{}"

    is_used = f"table[{dataset.target!r}].notna()"
    for role in "weight", "exposure", "query":
        if name := dataset.roles.get(role):
            is_used += f" & table[{name!r}]." + ("notna()" if role == "query" else "gt(0)")
    if total := dataset.parsing.total:
        is_used += f" & frame.iloc[:, 0].astype(str).str.strip().ne({total!r})"
    learnt = [
        f"table = {typed.format('frame')}  # frame: your data, as a pandas DataFrame",
        f"is_used = np.asarray({is_used})",
        "train = table[is_used]",
        _listing("columns", [each.name for each in columns]),
    ]
    if path := dataset.parsing.path:
        learnt.insert(0, f'if "frame" not in globals():\n    frame = read_table({path!r})')
    coding = [f"X = {typed.format('rows')}[columns].copy()"]
    if categorical:
        learnt += [_listing("categorical", categorical), _LEVELS]
        coding.append(_CODE_LEVELS)
    if most and any(len(each.levels or ()) > most for each in columns):
        learnt.append(_COMMONEST_LEVELS.format(most=most))
    if ranked:
        learnt += [_listing("ranked", ranked), _DISTINCT]
        coding.append(RANK)
    yield "\n".join(learnt)
    coding += ["X = X.to_numpy(float, na_value=np.nan)", construction.preparation, "return X"]
    yield function("features", *filter(None, coding))


def _fitting(construction: Construction, dataset: Dataset, scale: TargetScale) -> str:
    target = f"train[{dataset.target!r}]"
    lines = ["X = features(frame[is_used])"]
    if dataset.classes:
        lines.append(f"y, classes = pd.factorize({target}, sort=True)")
    else:
        lines.append(f"y = {target}.to_numpy(float)")
    arguments = ["X", "y"]
    roles = {role: f"train[{name!r}]" for role, name in dataset.roles.items()}
    if exposure := roles.get("exposure"):
        lines.append(f"y = y / {exposure}.to_numpy(float)  # the model predicts this rate")
    factors = [f"{roles[role]}.to_numpy(float)" for role in ("exposure", "weight") if role in roles]
    if factors:
        lines.append(f"weights = {' * '.join(factors)}")
        lines.append('weights = weights / np.quantile(weights, 0.5, method="higher")')
    query_argument, weights = construction.query_argument * ("query" in roles), "weights"
    if query_argument:
        query = dataset.roles["query"]
        lines += [
            f"by = [{query!r}, *columns, {dataset.target!r}]  # the order of the rows has no say",
            "order = train.reset_index(drop=True).sort_values(by).index",
            f"X, y, queries = X[order], y[order], pd.factorize({roles['query']}.iloc[order])[0]",
        ]
        queries = "np.bincount(queries)" if query_argument == "group" else "queries"
        arguments.append(f"{query_argument}={queries}")
        weights = "weights[order]" + "[np.diff(queries, prepend=-1) > 0]" * (
            query_argument == "qid"
        )
    if factors:
        arguments.append(f"{QUERY_ARGUMENTS.get(query_argument, 'sample_weight')}={weights}")
    arguments += [f"{name}={value!r}" for name, value in construction.fit_arguments.items()]
    lines += [
        f"model = {construction.name}(",
        *(_setting(name, value) for name, value in construction.settings.items()),
        ")",
    ]
    if scale:
        lines.append(
            "model = TransformedTargetRegressor(\n"
            "    model, func=rescaled, inverse_func=restored, check_inverse=False\n)"
        )
    use = "predict_proba" if dataset.classes else "predict"
    return "\n".join(
        [*lines, f"model.fit({', '.join(arguments)})", f"# model.{use}(features(new_rows))"]
    )


def function(name: str, *lines: str, argument: str = "rows") -> str:
    return f"def {name}({argument}):\n" + indent("\n".join(lines), "    ")


def _setting(name: str, value: Any) -> str:
    if isinstance(value, list):
        return _listing(f"    {name}", value, equals="=", indent="    ") + ","
    return f"    {name}={value!r},"


def _listing(name: str, items: Sequence[Any], equals: str = " = ", indent: str = "") -> str:
    if len(line := f"{name}{equals}{list(items)!r}") <= _LINE_WIDTH:
        return line
    return "\n".join([f"{name}{equals}[", *_wrapped(items, indent + "   "), f"{indent}]"])


def _wrapped(items: Sequence[Any], margin: str) -> Iterator[str]:
    """Whole items to a line: textwrap would break inside a name that holds a space."""
    line = margin
    for word in (f" {item!r}," for item in items):
        if line != margin and len(line + word) > _LINE_WIDTH:
            yield line
            line = margin
        line += word
    yield line
