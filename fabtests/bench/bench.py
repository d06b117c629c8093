# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Measures the hooks' overhead beside upstream's. Run it through scripts/bench.

FISCOPE_BENCH_LIBFABRIC names the directory of another libfabric.so.1 than conda-forge's 2.6, and
FISCOPE_BENCH_PREFIX another installation of fiscope than the one in build/default.
FISCOPE_BENCH_MPIP names a libmpiP.so to measure beside the MPI layer.
"""

import argparse
import os
import random
import re
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Callable

import mpi
from setups import (ALL_FOUR, CONDA, LIBFABRIC, MONITOR, PERF, PERF_TIMED, PERF_TRACE, PROFILE, PROGRAMS,
                    RECORDING, SNIFF, STEER_COUNTING, THREADED, UNHOOKED, UPSTREAM_TRACE, Command, Setup,
                    RULE_KINDS, exact_rules, loaded, rules_of_kinds, run_to_end, running, scratch_directory)
from tables import Figures, as_ratios, print_rows, print_table, typical_ratio, verdict

TURNS = 15
STARTS = 3
ORDER = random.Random(0)
# Lets a hook's background thread finish what its turn left, so that the next does not pay for it.
REST_SECONDS = 0.01
SETUPS = [UNHOOKED, THREADED, PROFILE, MONITOR, PERF, PERF_TIMED, PERF_TRACE, STEER_COUNTING, SNIFF, ALL_FOUR]
# The second unhooked row shows how far the machine alone moves a figure.
UNHOOKED_AGAIN = replace(UNHOOKED, name="unhooked, again")
FEW_SETUPS = [UNHOOKED, UNHOOKED_AGAIN, PROFILE, MONITOR, PERF]
LOOP = str(PROGRAMS / "loop")
SELF_SEND = {"self-send": ["lengths"]}
MIXED = {"mixed, window of 1": ["mixed1"], "window of 64": ["mixed64"], "window of 10,000": ["mixed10000"]}
TARGETED = SELF_SEND | MIXED | {"remote writes": ["writes"]}
OTHER_LOOPS = SELF_SEND | {"window of 64": ["mixed64"], "empty poll": ["empty"], "two threads": ["self", "self"],
                           "one posts, one polls": ["split"]}
MELT = "/usr/share/lammps/examples/melt/in.melt"
# A setup, the columns in which it is judged, and the greatest ratio that meets the target.
TARGETS = [(PERF, list(SELF_SEND), 1.15), (PERF, list(MIXED), 1.20), (PERF, ["LAMMPS"], 1.01)]
DEFAULT_PARTS = ["targets", "tracing", "rules", "hooks", "mpi"]


def add_round(figures: Figures, setups: list[Setup], columns: list[str],
              measure: Callable[[Setup], list[float]]) -> None:
    """Measures each setup once, in an order that favours none."""
    results = {}
    for setup in ORDER.sample(setups, len(setups)):
        time.sleep(REST_SECONDS)
        results[setup.name] = measure(setup)
    for setup in setups:
        for column, result in zip(columns, results[setup.name]):
            figures.setdefault(column, {}).setdefault(setup.name, []).append(result)


class Bench:
    """Each method print_NAME is a part."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.timed: Figures = {}

    def choose(self, setups: list[Setup], command: Command, transfers: bool = False) -> list[Setup]:
        chosen = [s for s in setups if s is UNHOOKED or re.search(self.arguments.setups, s.name)]
        return loaded(chosen, command, transfers)

    def take_turns(self, setups: list[Setup], command: Command, columns: list[str], turns: int = TURNS) -> Figures:
        """All setups stay running and take short turns, so that each meets the same machine."""
        figures: Figures = {}
        for _ in range(self.arguments.repeats):
            with ExitStack() as stack:
                take_turn = {}
                for setup in setups:
                    take_turn[setup.name] = stack.enter_context(running(setup, command))
                    take_turn[setup.name]()
                for _ in range(turns):
                    add_round(figures, setups, columns, lambda setup: take_turn[setup.name]())
        return figures

    def run_whole(self, setups: list[Setup], command: Command, columns: list[str],
                  read: Callable[[str], list[float]], starts: int = STARTS) -> Figures:
        """Each run is alone, and read() takes its figures from its output."""
        def run_once(setup: Setup) -> list[float]:
            with scratch_directory() as scratch:
                return read(run_to_end(setup, command, scratch, FI_PERF_SUMMARY="0"))

        figures: Figures = {}
        for _ in range(self.arguments.repeats * starts):
            add_round(figures, setups, columns, run_once)
        return figures

    def run_mpi(self, command: Command, columns: list[str], read: Callable[[str], list[float]],
                starts: int) -> Figures:
        figures: Figures = {}
        setups = [UNHOOKED, UNHOOKED_AGAIN, PERF, *mpi.peers()]
        for _ in range(self.arguments.repeats * starts):
            add_round(figures, setups, columns, lambda setup: read(mpi.launch(setup, command)))
        return figures

    def time_loops(self, title: str, setups: list[Setup], loops: dict[str, list[str]]) -> Figures:
        setups = self.choose(setups, [LOOP, "self"])
        figures: Figures = {}
        for name, workloads in loops.items():
            if re.search(self.arguments.loops, name):
                figures |= self.take_turns(setups, [LOOP, *workloads], [name])
        print_table(title, figures, as_ratios(2))
        return figures

    def print_targets(self) -> None:
        """perf beside upstream's profile, in each loop that has a target."""
        self.timed |= self.time_loops("perf over shm", [UNHOOKED, THREADED, PROFILE, PERF], TARGETED)

    def print_hooks(self) -> None:
        self.time_loops("Every hook over shm", SETUPS, OTHER_LOOPS)

    def print_tracing(self) -> None:
        """Apart from the others, because a recording wakes the tracepoints of every process."""
        figures = self.time_loops("Tracing", [UNHOOKED, RECORDING, UPSTREAM_TRACE],
                                  SELF_SEND | {"window of 64": ["mixed64"]})
        for name, column in figures.items():
            if len(column) == 3:
                cheaper = typical_ratio(column[UPSTREAM_TRACE.name], column[RECORDING.name])
                print(f"\n{name}: recording is {cheaper:.1f} times cheaper than upstream's text; "
                      f"the target of 5 is {verdict(5, cheaper)}.")

    def print_mpi(self) -> None:
        print_table("MPI, each call", self.run_mpi(mpi.loops(), mpi.COLUMNS, mpi.read_loops, starts=2), mpi.show)

    def print_lammps(self) -> None:
        """The figure is the time of the steps, as LAMMPS gives it."""
        figures = self.run_mpi(["lmp", "-log", "none", "-in", MELT], ["LAMMPS"], lambda text: [
            1e9 * float(seconds) for seconds in re.findall(r"^Loop time of (\S+)", text, re.M)], starts=STARTS)
        print_table("melt, 2 ranks", figures, as_ratios(3))
        self.timed |= figures

    def print_imb(self) -> None:
        """Intel's, with its MPI. Each line of results has the mean time in the same place."""
        intel = CONDA / "impi"
        command = ["env", f"I_MPI_ROOT={intel}", "I_MPI_FABRICS=ofi", "I_MPI_OFI_LIBRARY_INTERNAL=0",
                   f"I_MPI_OFI_LIBRARY={LIBFABRIC}/libfabric.so.1", "FI_PROVIDER=tcp;ofi_rxm",
                   "I_MPI_COLL_INTRANODE=pt2pt",  # or Allreduce goes through shared memory, past libfabric
                   str(intel / "bin/mpiexec"), "-iface", "lo", "-n", "2", str(intel / "bin/IMB-MPI1"),
                   "-msglog", "6:6", "-zero_size", "off", "-iter", "5000", "-iter_policy", "off",
                   "PingPong", "Exchange", "Allreduce"]

        def read(text: str) -> list[float]:
            rows = [line.split() for line in re.findall(r"^ +64 +5000 .*", text, re.M)]
            return [1e3 * float(row[2 if len(row) == 4 else 4]) for row in rows]

        print_table("IMB, 64 bytes over tcp", self.run_whole(
            self.choose(FEW_SETUPS, command, transfers=True), command, command[-3:], read, starts=2), as_ratios(3))

    def print_noise(self) -> None:
        def show(column: str, values: list[float], base: list[float]) -> str:
            return as_ratios(4)(column, values, base) if column == "step" else f"{median(values):.0f}"

        command = [str(PROGRAMS / "noise")]
        setups = self.choose([s for s in FEW_SETUPS if not s.is_upstream], command)
        print_table("Fixed work, 2 processes in step",
                    self.take_turns(setups, command, ["step", "delayed steps a second"], turns=7), show)

    def measure_footprint(self, setups: list[Setup]) -> Figures:
        return self.run_whole(setups, [str(PROGRAMS / "footprint"), "1000"], ["start-up", "resident with 1,000 peers"],
                              lambda text: [float(word) for word in re.findall(r"^(\d+) (\d+)$", text, re.M)[0]])

    def print_footprint(self) -> None:
        def show(column: str, values: list[float], base: list[float]) -> str:
            unit, scale = ("ms", 1e6) if column == "start-up" else ("MiB", 2**20)
            if values is base:
                return f"{min(base) / scale:.1f} {unit}"
            return f"{(min(values) - min(base)) / scale:+.1f} {unit}"

        print_table("Footprint", self.measure_footprint(self.choose(SETUPS, [LOOP, "self"])), show)

    def print_rules(self) -> None:
        kinds = {name: [rule] for name, rule in RULE_KINDS.items()}
        kinds["all these in turn"] = [RULE_KINDS["labels"], *list(RULE_KINDS.values())[:-1]]
        rows = [["Self-send under rules", "One", "10,000", "Ratio", "Target of 1.2"]]
        for name, rules in kinds.items():
            if not re.search(self.arguments.setups, name):
                continue
            pair = [Setup(f"{count:,} {name}", "steer", rules=rules_of_kinds(rules, count)) for count in (1, 10_000)]
            under_one, under_many = self.take_turns(pair, [LOOP, "self"], [name])[name].values()
            ratio = typical_ratio(under_many, under_one)
            rows.append([name, f"{min(under_one):.0f} ns", f"{min(under_many):.0f} ns", f"{ratio:.2f}×",
                         verdict(ratio, 1.2)])
        print_rows(rows)
        one, many, most = (Setup(f"steer, {n:,} exact", "steer", rules=exact_rules(n)) for n in (1, 10_000, 100_000))
        base, small, large = map(min, self.measure_footprint([one, many, most])["start-up"].values())
        print(f"\nLoading 10,000 rules takes {(small - base) / 1e6:.1f} ms, and 100,000 take "
              f"{(large - base) / 1e6:.1f} ms.")

    def judge(self) -> None:
        rows = [[f"{setup.name}: {name}", f"{ratio:.3f}×", f"{target:.2f}×", verdict(ratio, target)]
                for setup, names, target in TARGETS for name in names if setup.name in self.timed.get(name, {})
                for ratio in [typical_ratio(self.timed[name][setup.name], self.timed[name][UNHOOKED.name])]]
        if rows:
            print_rows([["Time against the targets", "Median", "Target", ""], *rows])


def main() -> None:
    parts = [name.removeprefix("print_") for name in vars(Bench) if name.startswith("print_")]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--part", action="append", choices=[*parts, "all"],
        help=f"these tables (default: {', '.join(DEFAULT_PARTS)})")
    add("--repeats", type=int, default=3, metavar="N", help="runs of each setup (default: 3)")
    add("--setups", default="", metavar="REGEX", help="only these rows of the timed tables")
    add("--loops", default="", metavar="REGEX", help="only these of their columns")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be positive")

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = re.search(r"libfabric: (.*)", subprocess.run(
        ["fi_info", "--version"], env=os.environ | {"LD_LIBRARY_PATH": LIBFABRIC}, capture_output=True, text=True).stdout)
    print(f"{model[1] if model else 'unknown CPU'}, {os.cpu_count()} CPUs, "
          f"libfabric {version[1] if version else 'of unknown version'}; "
          f"{arguments.repeats} repeats; times are the fastest (and the median)")
    bench = Bench(arguments)
    chosen = arguments.part or DEFAULT_PARTS
    for part in parts if "all" in chosen else chosen:
        getattr(bench, f"print_{part}")()
    bench.judge()


if __name__ == "__main__":
    main()
