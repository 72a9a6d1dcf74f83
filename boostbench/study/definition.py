"""A study file: tables, the models fitted to them, and what was claimed of those models."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

FORMAT_VERSION = 1

Change = Literal["rerun", "threads", "row_order", "column_order", "float32", "reload"]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]

_PRINTED = re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?([eE][-+]?\d+)? ?%?")


def _as_printed(text: str) -> str:
    if not _PRINTED.fullmatch(text):
        raise ValueError('must be a number as it was printed, such as "87.06%" or "23,240"')
    return text


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class RSample(Part):
    """The split of R's `rsample::initial_split`, stratified by the target's quantiles."""

    sampler: Literal["rounding", "rejection"]
    seed: int
    train_share: Share
    strata: Count


class Data(Part):
    source: str  # a file beside the study, a bundled data set, or one of `tables.PREPARED`
    target: str | None = None
    test: str | None = None  # a file of test rows
    train_rows: Count | None = None  # so many at the top, or the earliest, train; the rest test
    rsample: RSample | None = None
    codes: bool = False  # levels count as numbers, in their order
    options: dict[str, Any] = {}  # the other flags of `compare` that say how to read a table

    @property
    def role(self) -> str | None:
        """Whether the options name a `time` or a `group` column, which every split must respect."""
        return next((role for role in ("time", "group") if role in self.options), None)


class Folds(Part):
    """Cross-validation on the training rows."""

    count: Annotated[int, Field(ge=2)]
    # in_order: scikit-learn's `cv=5`. gbm and h2o: the library's own. xgb.cv: as R draws them.
    scheme: Literal["shuffled", "in_order", "gbm", "h2o", "xgb.cv"] = "shuffled"
    pooled: bool = False  # score all held-out rows together, not fold by fold


class Rounds(Part):
    """The folds choose the number of rounds, up to the model's own."""

    metric: str
    patience: Count | None = None
    at_least: Count = 1


class SearchConfig(Part):
    method: Literal["grid", "random", "genetic", "tpe", "staged"]
    metric: str
    trials: Count  # the budget, in candidates
    vary: dict[str, list[Any]] = {}  # none: the library's built-in space
    genetics: dict[str, float | int] = {}


class Cause(Part):
    """An experiment: the model with one suspect undone. If it then agrees, that was the cause."""

    text: str
    params: dict[str, Any] = {}
    on_reference: bool = False


class Model(Part):
    data: str
    library: str
    params: dict[str, Any] = {}  # in the library's own words
    seed: Annotated[int, Field(ge=0, lt=2**31 - 1000)] = 0
    folds: Folds | None = None  # none: it is scored on the test rows
    rounds: Rounds | None = None
    search: SearchConfig | None = None
    unknown: Literal["seed", "folds"] = "seed"  # what the draws vary
    draws: Literal[5, 10] = 10
    spread_of: str | None = None  # it runs once, and borrows that model's spread
    reference: bool | dict[str, Any] = True  # derived from `params`, or stated, or not at all
    cause: Cause | None = None
    period: bool = False  # it also runs under the libraries of the publication's day
    quick: bool | dict[str, Any] = False  # --quick runs it: as it is, or with these params
    skip: str | None = None  # why it is not run


class Claim(Part):
    """A printed figure; a statement that a quantity lies beyond a bound; or a repeatability."""

    text: str
    model: str
    section: str = "Claims"
    measure: str | None = None
    published: Annotated[str, AfterValidator(_as_printed)] | None = None
    minus: str | None = None  # another model, whose measure is subtracted pair by pair
    minus_measure: str | None = None
    above: float | None = None
    below: float | None = None
    same_after: list[Change] = []


class Exhibit(Part):
    title: str
    kind: Literal["confusion", "importances", "curves", "spread", "lesson"]
    caption: str = ""
    models: list[str] = []
    measure: str | None = None  # of `spread`
    splits: Count | None = None  # `spread`: also the first model, on so many other splits
    lesson: str | None = None
    data: str | None = None  # of a lesson


class Period(Part):
    label: str
    script: str  # stands alone, and runs under the old Python; a user's own must be named again
    recorded: str  # its results, for those who have no such Python


class PeriodFigures(Part):
    """What the old libraries gave."""

    versions: dict[str, str] = {}
    values: dict[str, float | None] = {}  # by claim


class Study(Part):
    format: int = FORMAT_VERSION
    title: str
    source: str = ""
    about: str = ""
    period: Period | None = None
    data: dict[str, Data]
    models: dict[str, Model] = {}
    claims: dict[str, Claim] = {}
    exhibits: list[Exhibit] = []
