"""Generated tables whose truth is known: each has one fault, or none.

`python -m tests.data.generated_tables` counts the false stops and the misses over many seeds, and
writes reports/methods/validation.md.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from boostbench.data import load_dataset
from boostbench.data.messages import BLOCKING
from scripts.recording import as_markdown, write_record


class Draw:
    """Five normal features, of which two carry a signal, and the parts of other tables."""

    def __init__(self, seed, n_rows):
        self.rng, self.n = np.random.default_rng(seed), n_rows
        self.X = pd.DataFrame(self.noise(n_rows, 5)).add_prefix("x")
        self.signal = (0.7 * self.X["x0"] + 0.4 * self.X["x1"]).to_numpy()
        self.label = self.coin(expit(self.signal))
        self.target = self.signal + self.noise()
        self.classes = np.argmax(self.X.to_numpy()[:, :4] + self.noise(n_rows, 4), axis=1)
        self.dates = pd.date_range("2015-01-01", periods=n_rows)
        self.walk = self.noise().cumsum()

    def noise(self, *shape):
        return self.rng.normal(size=shape or self.n)

    def coin(self, chance):
        return (self.rng.random(np.shape(chance)) < chance).astype(int)

    def table(self, y, **columns):
        frame = self.X.assign(**columns, y=y)
        return frame.iloc[self.rng.permutation(self.n)].reset_index(drop=True)

    def coded(self, y, *codes):
        is_coded = self.rng.random(self.n) < 0.03
        return self.table(np.where(is_coded, self.rng.choice(codes, self.n), y))

    def units(self, size, *, even=True):
        n_units = self.n // size
        shares = self.rng.lognormal(size=n_units)
        if even:
            return np.arange(self.n) % n_units
        return self.rng.choice(n_units, self.n, p=shares / shares.sum())

    def patients(self, y, size=8, *, even=True, text=False, jitter=0.15):
        of = self.units(size, even=even)
        own = {name: self.X[name].to_numpy()[of] + jitter * self.noise() for name in self.X}
        return self.table(y(of), **own, who=[f"p{each}" for each in of] if text else of)

    def shops(self, size, *, regression=False, text=False, traits=0):
        of = self.units(size, even=False)
        level = 1.2 * self.noise()[of] + self.signal
        y = level + self.noise() if regression else self.coin(expit(level))
        own = {f"trait{at}": self.noise()[of] for at in range(traits)}
        return self.table(y, **own, shop_id=[f"s{each}" for each in of] if text else of)

    def mushrooms(self):
        def telling(accuracy, n_levels):
            side = np.where(self.coin(np.full(self.n, accuracy)), self.label, 1 - self.label)
            return [f"v{each}" for each in 2 * self.rng.integers(n_levels, size=self.n) + side]

        others = {f"trait{at}": telling(0.87, 2) for at in range(7)}
        return pd.DataFrame({"odour": telling(0.99, 4), **others, "y": self.label})

    def labels(self, shares):
        y = self.rng.choice(len(shares), self.n, p=np.divide(shares, np.sum(shares)))
        return self.table(y, **dict(self.X + self.noise(len(shares), 5)[y]))

    def sites(self):
        frame = self.patients(lambda of: self.label[of], 5, jitter=0.1)
        who = frame.pop("who")
        return frame.assign(farm=who % 12, cow=who // 12)

    def calendar(self, y):
        parts = {"saleDay": self.dates.day, "saleYear": self.dates.year}
        return self.table(y, **parts, saleMonth=self.dates.month)

    def marks(self, default):
        """A value in 80% of the positives, and in no other rows."""
        return np.where(self.label & (self.rng.random(self.n) < 0.8), self.noise(), default)

    def stamps(self):
        return 1.7e9 + self.rng.exponential(3600, self.n).cumsum()


# A name → the fault's kind, its columns, and the table.
FLAWED = {
    "leak": ("leak", "a", lambda d: d.table(d.label, a=d.label + 0.05 * d.noise())),
    "noisy leak": ("leak", "a", lambda d: d.table(d.label, a=d.label + 0.25 * d.noise())),
    "two leaks": (
        "leak",
        "ab",
        lambda d: d.table(d.label, a=d.label + 0.05 * d.noise(), b=np.array(["n", "p"])[d.label]),
    ),
    "more leaks than features": (
        "leak",
        "abcdef",
        lambda d: d.table(d.label, **{name: d.label + 0.2 * d.noise() for name in "abcdef"}),
    ),
    "filled for most positives": ("leak", "a", lambda d: d.table(d.label, a=d.marks(np.nan))),
    "zero but for most positives": ("leak", "a", lambda d: d.table(d.label, a=abs(d.marks(0)))),
    "missing for most positives": (
        "leak",
        "a",
        lambda d: d.table(d.label, a=np.where(d.marks(0), np.nan, d.noise())),
    ),
    "dated for positives": ("leak", "a", lambda d: d.table(d.label, a=d.dates.where(d.label > 0))),
    "rough leak in regression": (
        "leak",
        "a",
        lambda d: d.table(d.target, a=d.target + d.noise() / 5),
    ),
    "leak in classes": ("leak", "a", lambda d: d.table(d.classes, a=d.classes + d.noise() / 20)),
    "leak of one class": (
        "leak",
        "a",
        lambda d: d.table(d.classes, a=(d.classes == 2) + 0.05 * d.noise()),
    ),
    "leak in regression": ("leak", "a", lambda d: d.table(d.target, a=d.target + 0.1 * d.noise())),
    "rounded leak": ("leak", "a", lambda d: d.table(d.target, a=np.round(d.target, 1))),
    "leak by missing": (
        "leak",
        "a",
        lambda d: d.table(d.label, a=np.where(d.label, d.noise(), np.nan)),
    ),
    "missing for high targets": (
        "leak",
        "a",
        lambda d: d.table(d.target, a=np.where(d.target < 1, d.noise(), np.nan)),
    ),
    "patients": ("group", ["who"], lambda d: d.patients(lambda of: d.coin(np.full(d.n, 0.5))[of])),
    "patients by name, uneven": (
        "group",
        ["who"],
        lambda d: d.patients(lambda of: d.label[of], even=False, text=True),
    ),
    "patients, regression": (
        "group",
        ["who"],
        lambda d: d.patients(lambda of: d.target[of] + 0.5 * d.noise()),
    ),
    "pairs": ("group", ["who"], lambda d: d.patients(lambda of: d.label[of], 2, jitter=0.05)),
    "patients with fixed traits": (
        "group",
        ["who"],
        lambda d: d.patients(lambda of: d.noise()[of] + 0.3 * d.noise(), jitter=0),
    ),
    "ten patients": ("group", ["who"], lambda d: d.patients(lambda of: of % 2, d.n // 10)),
    "six patients": ("group", ["who"], lambda d: d.patients(lambda of: of % 2, d.n // 6)),
    "patients with noisy targets": (
        "group",
        ["who"],
        lambda d: d.patients(lambda of: d.noise()[of] + 1.1 * d.noise(), 24),
    ),
    "cows numbered by farm": ("group", ["farm,cow"], Draw.sites),
    "walk by calendar": ("time", ["saleYear,saleMonth,saleDay"], lambda d: d.calendar(d.walk)),
    "trend by even time": (
        "time",
        ["time"],
        lambda d: d.table(np.linspace(0, 12, d.n) + d.target, time=np.arange(d.n) / 4),
    ),
    "spells by even steps": (
        "time",
        ["at"],
        lambda d: d.table(d.noise()[np.arange(d.n) * 25 // d.n], at=np.arange(d.n) / 4),
    ),
    "walk by date": ("time_folds", ["at"], lambda d: d.table(d.walk, at=d.dates)),
    "walk by count": ("time", ["at"], lambda d: d.table(d.walk + d.target, at=np.arange(d.n))),
    "walk by seconds": ("time", ["at"], lambda d: d.table(d.walk, at=d.stamps())),
    "walk by a number that spells the date": (
        "time",
        ["at"],
        lambda d: d.table(d.walk, at=d.dates.strftime("%Y%m%d").astype(int)),
    ),
    "walk with dates missing": (
        "time",
        ["at"],
        lambda d: d.table(d.walk, at=d.dates.where(d.noise() < 2)),
    ),
    "trend by date": (
        "time_folds",
        ["at"],
        lambda d: d.table(np.linspace(0, 12, d.n) + d.target, at=d.dates),
    ),
    "days of five rows": (
        "time_folds",
        ["at"],
        lambda d: d.table(d.walk[np.arange(d.n) // 5] + d.signal, at=d.dates[np.arange(d.n) // 5]),
    ),
    "-9999": ("sentinel_target", "y", lambda d: d.coded(d.target, -9999)),
    "two codes": ("sentinel_target", "y", lambda d: d.coded(d.target, -8888, 999.9)),
    "an odd code": ("sentinel_target", "y", lambda d: d.coded(d.target, 4321.5)),
    "-1 among prices": ("sentinel_target", "y", lambda d: d.coded(np.exp(9 + d.target / 3), -1)),
    "-1 among days": ("sentinel_target", "y", lambda d: d.coded(np.ceil(np.exp(3 + d.target)), -1)),
    "99 among labels": ("sentinel_target", "y", lambda d: d.coded(d.label, 99)),
    "counts": ("ordered_target", "y", lambda d: d.table(d.rng.poisson(2.5 * np.exp(d.signal / 4)))),
    "counts of noise": ("ordered_target", "y", lambda d: d.table(d.rng.poisson(1, d.n))),
    "ratings": (
        "ordered_target",
        "y",
        lambda d: d.table(1 + np.digitize(d.target, [-1.8, -1.1, -0.3, 0.6])),
    ),
}
HONEST = {
    "two classes": lambda d: d.table(d.label),
    "rare positives": lambda d: d.table(d.coin(expit(d.signal - 3))),
    "heavy tails": lambda d: d.table(d.signal + d.rng.standard_cauchy(d.n)),
    "mostly zero": lambda d: d.table(d.label * np.exp(6 + d.target)),
    "a main feature": lambda d: d.table(3 * d.X["x0"] + d.X["x1"] + d.noise()),
    "an even feature": lambda d: d.table(
        np.sin(9 * (u := d.rng.random(d.n))) + d.X["x0"] / 2 + d.noise() / 10, u=u
    ),
    "a rounded feature": lambda d: d.table(
        (age := d.rng.integers(18, 90, d.n)) / 10 + d.target, age=age
    ),
    "a dose in even steps": lambda d: d.table(
        np.log(dose := 5 + np.arange(d.n) / 8) * 4 + d.target, dose=dose
    ),
    "a duration named time": lambda d: d.table(
        (time := d.rng.integers(300, size=d.n)) / 40 + d.target, time=time
    ),
    "price by area": lambda d: d.table(
        (area := d.rng.uniform(30, 300, d.n)) + 14 * d.signal + 7 * d.noise(), area=area
    ),
    "an idle calendar": lambda d: d.calendar(d.target),
    "counts from -1": lambda d: d.table(d.rng.geometric(0.1, d.n) - 2),
    "a precondition": lambda d: d.table(d.label * (can := d.coin(np.full(d.n, 0.7))), can=can),
    "two codes that interact": lambda d: d.table(
        ((a := d.rng.integers(6, size=d.n)) + (b := d.rng.integers(6, size=d.n))) % 2, a=a, b=b
    ),
    "mushrooms": Draw.mushrooms,
    "large shops": lambda d: d.shops(50),
    "small shops by name": lambda d: d.shops(10, text=True),
    "shops, regression with traits": lambda d: d.shops(20, regression=True, traits=2),
    "an idle identifier": lambda d: d.table(d.label, patient_id=d.units(8)),
    "an idle date": lambda d: d.table(d.label, date=d.dates),
    "an idle date, regression": lambda d: d.table(d.target, date=d.dates[d.units(5)]),
    "a date of birth": lambda d: d.table(d.target + np.linspace(0, 9, d.n), birth_date=d.dates),
    "a row number": lambda d: d.table(d.target, n=np.arange(d.n)),
    "numbered by class": lambda d: d.table(d.label, n=pd.Series(d.label).rank(method="first")),
    "ten labels": lambda d: d.labels([1] * 10),
    "five labels": lambda d: d.labels([1] * 5),
    "labels by frequency": lambda d: d.labels([32, 16, 8, 4, 2, 1]),
    "three bands": lambda d: d.table(np.digitize(d.target, [-1, 1])),
}


def faults(frame, **options):
    warnings = load_dataset(frame, "y", **options).warnings
    return {(each.kind, each.column) for each in warnings if each.kind in (*BLOCKING, "time_folds")}


def expected(name):
    kind, columns, _ = FLAWED[name]
    return {(kind, column) for column in columns}


def main(n_rows=2000, n_seeds=10):
    draws = [Draw(seed, n_rows) for seed in range(n_seeds)]
    false_stops = {name: sum(bool(faults(make(d))) for d in draws) for name, make in HONEST.items()}
    misses = {
        name: sum(not faults(make(d)) >= expected(name) for d in draws)
        for name, (_, _, make) in FLAWED.items()
    }
    parts = [
        f"Of {len(HONEST) * n_seeds} sound data sets, {sum(false_stops.values())} were stopped. Of "
        f"{len(FLAWED) * n_seeds} with a fault, {sum(misses.values())} had it missed. Each kind "
        f"was drawn {n_seeds} times, with {n_rows:,} rows.",
        as_markdown(pd.DataFrame({"Stopped": false_stops}), "Sound data"),
        as_markdown(pd.DataFrame({"Missed": misses}), "Data with a fault"),
    ]
    write_record(
        "validation",
        "How often the checks of a data set are wrong",
        parts,
        command="python -m tests.data.generated_tables",
        manual="validation.md",
        packages=["scikit-learn"],
    )


if __name__ == "__main__":
    main()
