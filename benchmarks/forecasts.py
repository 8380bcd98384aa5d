"""Scores the default forecaster from rolling origins over the last fifth of each series.

`real` needs pollution.csv.gz, ETTh1.csv.gz and sunspots.csv.gz in FOLDER. The other suites make
their series. `monthly` sets ours beside the best by AICc of statsmodels' exponential smoothings.

    pip install statsmodels
    python benchmarks/forecasts.py FOLDER real monthly walks others
"""

import argparse
import itertools
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gmean

import keras_dbn as kd
from keras_dbn.pipeline import Context
from keras_dbn.runs.series_run import SeriesRun
from keras_dbn_settings import Settings

REAL = {"pollution": ("pm2.5", 24), "ETTh1": ("OT", 24), "sunspots": ("Sunspots", 12)}
RIVALS = ("persistence", "seasonal", "linear", "trees")
MONTHS = (48, 60, 72, 96, 120, 150)


def measure(table: pd.DataFrame, target: str = "y", **settings: Any) -> dict[str, Any]:
    """Returns the metrics of `keras-dbn train`, without its report and export."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := f"{folder}/series.csv", index=False)
        started = time.process_time()
        run = SeriesRun(Settings(**settings), kd.data.ReadOptions(), path, None, [target])
    run.train(Context())
    results = run.results()
    found = {"seconds": time.process_time() - started, "has_hidden": results.uses_stack}
    return {**results.metrics, **found}


def show(*cells: Any) -> None:
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def header(*titles: str) -> None:
    print()
    show(*titles)
    print("|---" * len(titles) + "|")


def beside_baselines(cases: Iterator[tuple[str, int, dict[str, Any]]]) -> None:
    titles = ("Over the best", "Coverage", "Hidden units", "CPU seconds")
    header("Series", "Horizon", "Ours", *(f"`{name}`" for name in RIVALS), *titles)
    ratios = []
    for name, horizon, metrics in cases:
        rivals = [metrics.get(f"baseline_{who}_rmse", "") for who in RIVALS]
        ratios.append(metrics["test_rmse"] / min(each for each in rivals if each != ""))
        rest = (
            f"{metrics['test_interval_coverage']:.1%}",
            "on" if metrics["has_hidden"] else "off",
        )
        ratio, seconds = f"{ratios[-1]:.3f}", round(metrics["seconds"])
        show(name, horizon, metrics["test_rmse"], *rivals, ratio, *rest, seconds)
    print(f"\nGeometric mean over the best baseline: {gmean(ratios):.3f}")


def real(flags: argparse.Namespace) -> Iterator[tuple[str, int, dict[str, Any]]]:
    for name in flags.series:
        table, (target, longest) = pd.read_csv(flags.folder / f"{name}.csv.gz"), REAL[name]
        table = table[: int(0.8 * len(table))] if flags.validation else table
        for horizon in (1, longest):
            yield name, horizon, measure(table, target, horizon=horizon, seed=flags.seed)


def others(flags: argparse.Namespace) -> Iterator[tuple[str, int, dict[str, Any]]]:
    random = np.random.default_rng(flags.seed)

    def drifting(count: int, memory: float) -> np.ndarray:
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=count))

    days, weekdays = pd.date_range("2020", periods=1000), pd.bdate_range("2020", periods=700)
    weekly, lead = random.normal(size=7), drifting(1000, 0.7)
    rates = np.exp(0.6 * weekly[days.day_of_week] + 0.5 * drifting(1000, 0.97) - 0.7)
    calls = 200 + 20 * weekly[weekdays.day_of_week] + 15 * drifting(700, 0.9)
    calls += 30 * np.sin(weekdays.day_of_year / 58.1) + random.normal(0, 8, 700)
    shops = [
        pd.DataFrame({"date": days[-count:], "shop": shop}).assign(
            y=size
            * np.exp(0.2 * weekly[days[-count:].day_of_week] + 0.1 * drifting(count, 0.95))
            * random.normal(1, 0.08, count)
        )
        for shop, (size, count) in enumerate(
            [(5, 400), (80, 400), (900, 300), (2000, 400), (300, 50)]
        )
    ]
    hours = pd.date_range("2020", periods=4000, freq="h")
    heat = 8 * drifting(4000, 0.99) + 4 * np.sin(hours.hour / 3.82)
    load = 100 + 30 * ((hours.day_of_week < 5) & (hours.hour > 7) & (hours.hour < 18))
    load = load + 2 * np.abs(np.roll(heat, 2)) + 3 * drifting(4000, 0.8)
    follower = 3 * np.roll(lead, 3) + drifting(1000, 0.5)
    cases = {
        "counts with zeros": (7, {"date": days, "y": random.poisson(rates)}),
        "weekdays, a tenth missing": (
            10,
            pd.DataFrame({"date": weekdays, "y": calls}).sample(frac=0.9, random_state=0),
        ),
        "five shops": (14, pd.concat(shops)),
        "a leading column": (3, {"date": days, "lead": lead, "y": follower}),
        "office load": (24, {"date": hours, "heat": heat, "y": load}),
        "a cycle, no time": (12, {"y": 5 * np.sin(np.arange(600) / 3.1) + drifting(600, 0.3)}),
        "noise": (6, {"y": random.normal(size=300)}),
    }
    for name, (horizon, table) in cases.items():
        group = "shop" if "shop" in table else None
        yield name, horizon, measure(pd.DataFrame(table), horizon=horizon, group_column=group)


def monthly_series(kind: str, count: int, random: np.random.Generator) -> np.ndarray:
    months, slope = np.arange(count), random.uniform(0.2, 1.5)
    season = np.sin(months * np.pi / 6 + random.uniform(0, 6))
    season += 0.5 * random.normal(size=12)[months % 12]
    noise, walk, bend = random.normal(size=(3, count))
    noise *= random.uniform(1, 5)
    return {
        "line + season": 100 + slope * months + 12 * season + noise,
        "line x season": (100 + 2 * slope * months) * (1 + 0.15 * season) * (1 + noise / 100),
        "growth x season": 100
        * np.exp((slope * months + 15 * season + noise + 1.5 * walk.cumsum()) / 100),
        "bending + season": 300
        + (slope + 0.1 * bend.cumsum() + 1.5 * walk).cumsum()
        + 12 * season
        + noise,
    }[kind]


def smoothing_rmse(values: np.ndarray, horizon: int) -> float:
    """Fits to the first four fifths, and then only updates the states."""
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    def model(count: int, form: str, is_damped: bool) -> Any:
        return ETSModel(pd.Series(values[:count]), form, "add", is_damped, form, 12)

    cut = len(values) - round(0.2 * len(values))
    with warnings.catch_warnings(action="ignore"):
        kinds = itertools.product(("add", "mul"), (False, True))
        fits = {kind: model(cut, *kind).fit(disp=False) for kind in kinds}
        kind = min(fits, key=lambda kind: fits[kind].aicc)
        errors = []
        for origin in range(cut, len(values)):
            truth = values[origin : origin + horizon]
            errors += [*model(origin, *kind).smooth(fits[kind].params).forecast(len(truth)) - truth]
    return float(np.sqrt(np.mean(np.square(errors))))


def summarise(name: str, ratios: list[float], coverages: list[float]) -> None:
    ends = f"{min(ratios):.2f} to {max(ratios):.2f}"
    show(name, len(ratios), f"{gmean(ratios):.3f}", ends, f"{np.mean(coverages):.1%}")


def monthly(flags: argparse.Namespace) -> None:
    header("Kind", "Series", "RMSE over exponential smoothing's", "Range", "Coverage")
    random, ratios, coverages = np.random.default_rng(flags.seed), [], []
    for kind in ("line + season", "line x season", "growth x season", "bending + season"):
        for count in MONTHS * flags.repeats:
            values = monthly_series(kind, count, random)
            table = pd.DataFrame(
                {"month": pd.date_range("2005", periods=count, freq="ME"), "y": values}
            )
            metrics = measure(table, horizon=12)
            ratios.append(metrics["test_rmse"] / smoothing_rmse(values, 12))
            coverages.append(metrics["test_interval_coverage"])
        last = slice(-len(MONTHS) * flags.repeats, None)
        summarise(kind, ratios[last], coverages[last])
    summarise("All", ratios, coverages)


def walks(flags: argparse.Namespace) -> None:
    header("Rows and horizon", "Series", "RMSE over persistence's", "Range", "Coverage")
    random = np.random.default_rng(flags.seed)
    for count, horizon in (100, 6), (500, 1), (500, 24), (3000, 12):
        found, days = [], pd.date_range("2010", periods=count)
        for _ in range(3 * flags.repeats):
            table = pd.DataFrame({"date": days, "y": 100 + random.normal(size=count).cumsum()})
            found.append(measure(table, horizon=horizon))
        ratios = [each["test_rmse"] / each["baseline_persistence_rmse"] for each in found]
        summarise(
            f"{count:,}, {horizon}", ratios, [each["test_interval_coverage"] for each in found]
        )


def main() -> None:
    suites = {
        "real": lambda flags: beside_baselines(real(flags)),
        "monthly": monthly,
        "walks": walks,
        "others": lambda flags: beside_baselines(others(flags)),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("suites", nargs="+", choices=suites)
    parser.add_argument("--series", nargs="+", choices=REAL, default=list(REAL))
    parser.add_argument("--validation", action="store_true", help="Drop the last fifth first.")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    for suite in flags.suites:
        suites[suite](flags)


if __name__ == "__main__":
    main()
