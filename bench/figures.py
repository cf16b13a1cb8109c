"""Medians with their spread, and ratios of them. A bound stays a bound through the arithmetic."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bench.measurement import Row

Bound = Literal["", "at_least", "at_most"]

OPPOSITE: dict[Bound, Bound] = {"": "", "at_least": "at_most", "at_most": "at_least"}


@dataclass(frozen=True)
class Figure:
    value: float
    bound: Bound = ""
    samples: Sequence[float] = ()


def median_of(samples: Sequence[float]) -> Figure | None:
    return Figure(statistics.median(samples), samples=samples) if samples else None


def at_least(value: float) -> Figure:
    return Figure(value, "at_least")


def _with_bounds(value: float, bounds: Sequence[Bound]) -> Figure | None:
    """Bounds that point in opposite directions say nothing."""
    return None if "at_least" in bounds and "at_most" in bounds else Figure(value, max(bounds))


def ratio(top: Figure | None, bottom: Figure | None, bound: Bound = "") -> Figure | None:
    if top is None or bottom is None or bottom.value == 0:
        return None
    return _with_bounds(top.value / bottom.value, [top.bound, OPPOSITE[bottom.bound], bound])


def geometric_mean(figures: Sequence[Figure | None]) -> Figure | None:
    """Of all of them or not at all, since a mean of those that went well would flatter."""
    known = [figure for figure in figures if figure is not None]
    if not known or len(known) < len(figures):
        return None
    mean = statistics.geometric_mean(figure.value for figure in known)
    return _with_bounds(mean, [figure.bound for figure in known])


def reaches(figure: Figure | None, target: float) -> bool | None:
    """None if the figure is absent, or a bound that leaves it open."""
    if figure is None:
        return None
    reached = figure.value >= target
    return None if figure.bound == ("at_most" if reached else "at_least") else reached


def cells(key: str, figure: Figure | None) -> Row:
    """A bound goes under a key of its own, so that no reader takes it for a measurement."""
    if figure is None:
        return {key: None}
    if figure.bound:
        return {key: None, f"{key}_{figure.bound}": figure.value}
    if not figure.samples:
        return {key: figure.value}
    return {
        key: figure.value,
        f"fastest_{key}": min(figure.samples),
        f"slowest_{key}": max(figure.samples),
        f"{key}_samples": len(figure.samples),
    }
