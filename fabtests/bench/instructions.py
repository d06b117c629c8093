# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Counts the instructions that hooks add to a round on the application's thread, with callgrind."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path

from setups import (PERF, PERF_TIMED, PERF_TRACE, PROFILE, PROGRAMS, SNIFF, STEER_COUNTING, STEER_ELSEWHERE,
                    THREADED, UNHOOKED, Setup, loaded, run_to_end, scratch_directory)
from tables import print_rows, verdict

ROUNDS = 16384
# Two passes differ by the samples that were timed at random; by more, a tick came.
MOST_DISAGREEMENT = 8


@dataclass(frozen=True)
class Row:
    name: str
    workload: str
    target: int | None
    setup: Setup = PERF
    base: Setup = THREADED


ROWS = [
    Row("One length, one peer", "self", 200),
    Row("Lengths vary", "lengths", 200),
    Row("64 peers in turn", "peers", 230),
    Row("A shared receive context, over tcp", "srx", 230),
    Row("10,000 pending", "pending", 230),
    Row("NULL contexts", "null", 230),
    Row("Empty poll", "empty", 20),
    Row("Mixed traffic, window of 64", "mixed64", None),
    Row("Every call timed", "self", None, PERF_TIMED),
    Row("`sniff` alone, headers", "self", None, SNIFF),
    Row("`steer` with a rule that cannot match, added to `perf`", "self", 0, STEER_ELSEWHERE, PERF),
    Row("`steer` counting each send, added to `perf`", "self", 100, STEER_COUNTING, PERF),
    Row("`trace` not recording, added to `perf`", "self", 10, PERF_TRACE, PERF),
    Row("Upstream's `profile`: one length", "self", None, PROFILE, UNHOOKED),
    Row("Upstream's `profile`: empty poll", "empty", None, PROFILE, UNHOOKED),
    Row("An idle thread, added to a job without one: over shm", "self", None, THREADED, UNHOOKED),
    Row("The same over tcp", "srx", None, THREADED, UNHOOKED),
]


def count(setup: Setup, workloads: list[str], keep: Path | None) -> dict[str, list[float]]:
    """The instructions of a round in each of two passes."""
    with scratch_directory() as scratch:
        run_to_end(setup, ["valgrind", "--tool=callgrind", "--dump-before=getppid", "--fair-sched=yes",
                           "--separate-threads=yes", "--callgrind-out-file=out", str(PROGRAMS / "count"),
                           str(ROUNDS), *workloads], scratch)
        counts: dict[str, list[float]] = {}
        for index, workload in enumerate(workloads):
            for dump in (scratch / f"out.{3 * index + number}-01" for number in (2, 3)):
                total = re.search(r"^(?:summary|totals): (\d+)", dump.read_text(), re.M)
                assert total
                counts.setdefault(workload, []).append(int(total[1]) / ROUNDS)
                if keep:
                    keep.mkdir(parents=True, exist_ok=True)
                    shutil.copy(dump, keep / re.sub(r"\W+", "-", f"{workload} {setup.name}"))
        return counts


def print_instructions(wanted: str, keep: Path | None) -> None:
    rows = [row for row in ROWS if re.search(wanted, row.name, re.I)]
    setups = list({setup.name: setup for row in rows for setup in (row.setup, row.base)}.values())
    setups = loaded(setups, [str(PROGRAMS / "loop"), "self"])
    rows = [row for row in rows if row.setup in setups]

    def count_for(setup: Setup) -> dict[str, list[float]]:
        workloads = dict.fromkeys(row.workload for row in rows if setup in (row.setup, row.base))
        return count(setup, list(workloads), keep) if workloads else {}

    with ThreadPoolExecutor(cpu_count()) as pool:
        counts = dict(zip((setup.name for setup in setups), pool.map(count_for, setups)))
    table = [["Instructions a round", "Without", "Added", "Target", ""]]
    for row in rows:
        base, hooked = counts[row.base.name][row.workload], counts[row.setup.name][row.workload]
        added = round(min(hooked) - min(base))
        steady = all(max(passes) - min(passes) <= MOST_DISAGREEMENT for passes in (base, hooked))
        judged = ["", ""] if row.target is None else [f"{row.target:+}", verdict(added, row.target)]
        table.append([row.name, f"{min(base):.0f}", f"{added:+}" + ("" if steady else " (unsteady)"), *judged])
    print_rows(table)
