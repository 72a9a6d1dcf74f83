"""The few terms that are boostbench's own. A page defines those that it uses."""

import re
from typing import NamedTuple


class Term(NamedTuple):
    name: str
    pattern: str  # read by Python and by the page's script, and in either case
    definition: str


TERMS = (
    Term(
        "95% interval",
        r"95% (confidence )?intervals?",
        "A 95% confidence interval: the range of true values that agree with the measurements, "
        "given how much they vary.",
    ),
    Term(
        "Audit",
        r"\baudit(s|ed)?\b",
        "A check of a fitted model: each split and leaf value is computed again from the training "
        "rows, by the library's own rules, and compared with the model's.",
    ),
    Term(
        "Baseline",
        r"\bbaselines\b",
        "A constant prediction, a single decision tree or a random forest. They show how much "
        "boosting adds.",
    ),
    Term(
        "Contest",
        r"\bcontests?\b",
        "One way of setting the hyperparameters, under which all the libraries are compared: "
        "matched settings, each library's defaults, or tuned.",
    ),
    Term(
        "Disturbed",
        r"\bdisturbed\b",
        "Other processes took CPU time from a fit while it was timed, so its time may be too long. "
        "No library is called the fastest on such times.",
    ),
    Term(
        "Entrant",
        r"\bentrants?\b",
        "Whatever is compared: a library, one release of it, or a user's own estimator.",
    ),
    Term(
        "Fit memory",
        r"\bfit memory\b",
        "The most memory that one fit adds to a process which already holds the data.",
    ),
    Term(
        "Incumbent",
        r"\bincumbent\b",
        "The model that is in use now, which another must clearly beat to be recommended.",
    ),
    Term(
        "Matched settings",
        r"\bmatched( settings)?\b",
        "Every library gets the same learning rate, tree size, number of bins and L2 "
        "regularisation, each under its own parameter names. The number of trees is the same too, "
        "unless early stopping chooses it.",
    ),
    Term(
        "Reference",
        r"\b(the )?reference\b",
        "boostbench's own implementation of gradient boosting, in numpy and numba. The libraries "
        "are checked against it. It is shown for comparison, and is never recommended.",
    ),
    Term(
        "scikit-learn GB",
        r"scikit-learn GB",
        "scikit-learn's GradientBoostingClassifier and GradientBoostingRegressor, which try every "
        "split value.",
    ),
    Term(
        "scikit-learn hist",
        r"scikit-learn hist\b",
        "scikit-learn's HistGradientBoostingClassifier and HistGradientBoostingRegressor, which "
        "split on binned features.",
    ),
    Term(
        "Suite",
        r"\bsuites?\b",
        "A group of benchmarks that varies one thing, such as the number of rows or of threads.",
    ),
    Term(
        "TPE",
        r"\bTPE\b",
        "The tree-structured Parzen estimator, Optuna's default search. It tries hyperparameters "
        "near those that have scored well so far.",
    ),
    Term(
        "Within noise",
        r"\bwithin noise\b",
        "No further apart than chance alone could make them, judged by a 95% interval.",
    ),
)


def terms_in(page: str) -> list[Term]:
    """Those in the text that a reader sees, code aside."""
    text = " ".join(re.sub(r"(?s)<(pre|code|style)\b.*?</\1>|<[^>]*>", " ", page).split())
    return [term for term in TERMS if re.search(term.pattern, text, re.IGNORECASE)]
