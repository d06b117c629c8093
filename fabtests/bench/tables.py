# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Prints the benchmark's figures as Markdown tables."""

from statistics import median
from typing import Callable

from setups import UNHOOKED

# Column name to setup name to the figure of each turn.
Figures = dict[str, dict[str, list[float]]]
# Makes a table's entry of a column's name, a setup's figures and the unhooked ones.
Show = Callable[[str, list[float], list[float]], str]


def duration(ns: float) -> str:
    for unit, scale in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if ns >= scale:
            return f"{ns / scale:.3g} {unit}"
    return f"{ns:.3g} ns"


def typical_ratio(times: list[float], base: list[float]) -> float:
    """The median ratio of turns that were taken side by side."""
    return median(hooked / unhooked for hooked, unhooked in zip(times, base))


def as_ratios(digits: int) -> Show:
    def show(column: str, times: list[float], base: list[float]) -> str:
        if times is base:
            return f"{duration(min(base))} ({duration(median(base))})"
        return f"{min(times) / min(base):.{digits}f}× ({typical_ratio(times, base):.{digits}f})"
    return show


def print_rows(rows: list[list[str]]) -> None:
    widths = [max(len(row[i]) for row in rows) for i in range(len(rows[0]))]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]
    print()
    for row in [rows[0], rule, *rows[1:]]:
        entries = [row[0].ljust(widths[0])] + [text.rjust(width) for text, width in zip(row[1:], widths[1:])]
        print("| " + " | ".join(entries) + " |", flush=True)


def print_table(title: str, figures: Figures, show: Show) -> None:
    names = dict.fromkeys(name for column in figures.values() for name in column)
    print_rows([[title, *figures], *(
        [name, *(show(heading, column[name], column[UNHOOKED.name]) if name in column else ""
                 for heading, column in figures.items())] for name in names)])


def verdict(measured: float, target: float) -> str:
    return "met" if measured <= target else "missed"
