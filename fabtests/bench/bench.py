# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Measures the hooks' overhead beside upstream's. Run it through scripts/bench.

FISCOPE_BENCH_LIBFABRIC names the directory of another libfabric.so.1 than conda-forge's 2.6.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Callable, Iterator

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build/default"
PROGRAMS = BUILD / "fabtests/bench"
FISCOPE = BUILD / "prefix/bin/fiscope"
CONDA = Path(os.environ["FISCOPE_CACHE"]) / "conda"
MPI = CONDA / "openmpi-5/bin"
LIBFABRIC = os.environ.get("FISCOPE_BENCH_LIBFABRIC", str(CONDA / "libfabric-2.6/lib"))
COUNTED_ROUNDS = 64_000
TURNS = 15
STARTS = 3
ORDER = random.Random(0)
# Lets a hook's background thread finish what its turn left, so that the next does not pay for it.
REST_SECONDS = 0.02


@dataclass(frozen=True)
class Setup:
    """One row of the tables."""

    name: str
    hook: str = ""
    env: dict[str, str] = field(default_factory=dict)
    rules: int = 0
    recording: bool = False


UNHOOKED = Setup("unhooked")
SETUPS = [
    UNHOOKED,
    Setup("upstream noop", "ofi_hook_noop"),
    Setup("upstream profile", "ofi_hook_profile"),
    Setup("upstream monitor", "ofi_hook_monitor"),
    Setup("perf", "perf"),
    Setup("perf, FI_PERF_SAMPLE=1", "perf", {"FI_PERF_SAMPLE": "1"}),
    Setup("trace, not recording", "trace"),
    Setup("steer, 1 rule", "steer", rules=1),
    Setup("sniff, headers", "sniff"),
    Setup("perf;trace;steer;sniff", "perf;trace;steer;sniff", rules=1),
]
# Apart from the others, because a recording wakes the tracepoints of every process.
TRACERS = [
    UNHOOKED,
    Setup("trace, recording", "trace", recording=True),
    Setup("upstream trace, log to a pipe", "ofi_hook_trace", {"FI_LOG_LEVEL": "trace"}),
]
RULE_COUNTS = [UNHOOKED, *(Setup(f"steer, {n:,} exact", "steer", rules=n) for n in (1, 10_000))]

LOOPS = {
    "self-send": ["self"],
    "empty poll": ["empty"],
    "window of 64": ["window", "64"],
    "two threads": ["threads"],
    "FI_THREAD_SAFE": ["safe"],
    "10,000 pending": ["outstanding", "10000"],
}

# Column name to setup name to the figure of each turn.
Figures = dict[str, dict[str, list[float]]]
# Makes a cell of a column's name, a setup's figures and the unhooked ones.
Show = Callable[[str, list[float], list[float]], str]


def environment(setup: Setup, scratch: str) -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if not k.startswith("FI_")}
    env.update(LD_LIBRARY_PATH=LIBFABRIC, FI_SHM_RX_SIZE="16384",
               FI_TCP_IFACE="lo", FI_UDP_IFACE="lo", FI_OFI_HOOK_MONITOR_BASEPATH=scratch,
               OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    env.update(setup.env)
    if setup.hook:
        env.update(FI_HOOK=setup.hook, FI_SCOPE_DIR=f"{scratch}/records")
    if setup.hook and not setup.hook.startswith("ofi_"):
        env.update(FI_PROVIDER_PATH=str(BUILD / "prefix/lib/libfabric"))
    if setup.rules:
        env.update(FI_STEER_RULES=write_rules(Path(scratch), setup.rules))
    return env


@contextmanager
def running(setup: Setup, command: list[str]) -> Iterator[Callable[[], list[float]]]:
    """Starts a command under a setup, in a scratch directory. Yields a way to give it a turn."""
    if setup.recording:
        # The job itself runs under trace alone.
        command = [str(FISCOPE), "run", "--no-report", "--hooks", "trace", "--",
                   "env", "FI_HOOK=trace", *command]
    with tempfile.TemporaryDirectory(prefix="fiscope-bench-") as scratch:
        log = subprocess.Popen(["tail", "-c", "2000"], stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE, text=True)
        job = subprocess.Popen(command, env=environment(setup, scratch), cwd=scratch, bufsize=0,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log.stdin)

        def take_turn() -> list[float]:
            assert job.stdin and job.stdout
            with suppress(BrokenPipeError):
                job.stdin.write(b"\n")
            return [float(word) for word in job.stdout.readline().split()]

        try:
            yield take_turn
        finally:
            job.communicate(timeout=600)
            complaints = log.communicate()[0]
        if job.returncode or "did not load" in complaints:
            sys.exit(f"bench: {setup.name}: {' '.join(command)} failed:\n{complaints}")


def ask_libfabric(option: str, directory: str) -> str:
    return subprocess.run(["fi_info", option], env=os.environ | {"LD_LIBRARY_PATH": directory},
                          capture_output=True, text=True).stdout


def available(setups: list[Setup], directory: str = LIBFABRIC) -> list[Setup]:
    """libfabric skips a hook that it was built without, which would then seem to cost nothing."""
    listing = ask_libfabric("--list", directory).split()
    missing = [s for s in setups if s.hook.startswith("ofi_") and f"{s.hook}:" not in listing]
    for setup in missing:
        print(f"\nThe libfabric in {directory} was built without {setup.hook}.")
    return [setup for setup in setups if setup not in missing]


def write_rules(directory: Path, count: int) -> str:
    """Exact-match rules, one of which the loop's sends hit."""
    path = directory / "bench.rules"
    path.write_text("".join(f"rule r{i} match op=tsend tag={7 + i} then count\n"
                            for i in range(count)))
    return str(path)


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


def compare(setups: list[Setup], command: list[str], columns: list[str], runs: int) -> Figures:
    """All setups stay running and take short turns, so that each meets the same machine."""
    figures: Figures = {}
    for _ in range(runs):
        with ExitStack() as stack:
            take_turn = {}
            for setup in setups:
                take_turn[setup.name] = stack.enter_context(running(setup, command))
                take_turn[setup.name]()
            for _ in range(TURNS):
                add_round(figures, setups, columns, lambda setup: take_turn[setup.name]())
    return figures


def compare_starts(setups: list[Setup], command: list[str], columns: list[str],
                   runs: int) -> Figures:
    """For what a process does only once; each runs alone."""
    def start_once(setup: Setup) -> list[float]:
        with running(setup, command) as take_turn:
            return take_turn()

    figures: Figures = {}
    for _ in range(runs * STARTS):
        add_round(figures, setups, columns, start_once)
    return figures


def time_loops(setups: list[Setup], runs: int, wanted: list[str]) -> Figures:
    figures: Figures = {}
    for name in wanted:
        figures |= compare(setups, [str(PROGRAMS / "loop"), *LOOPS[name]], [name], runs)
    return figures


def count_instructions(setup: Setup, loop: str) -> list[float]:
    with tempfile.TemporaryDirectory(prefix="fiscope-bench-") as scratch:
        with running(setup, ["valgrind", "--tool=callgrind", "--dump-before=getppid",
                             "--fair-sched=yes", f"--callgrind-out-file={scratch}/out",
                             str(PROGRAMS / "loop"), LOOPS[loop][0], "1",
                             str(COUNTED_ROUNDS)]) as take_turn:
            take_turn()
        total = re.search(r"^(?:summary|totals): (\d+)", Path(scratch, "out.2").read_text(), re.M)
        assert total
        return [int(total[1]) / COUNTED_ROUNDS]


def time_mpi(setups: list[Setup], runs: int) -> Figures:
    binary = str(BUILD / "mpi_loop")
    subprocess.run([MPI / "mpicc", "-O2", "-o", binary, TOP / "fabtests/bench/mpi_loop.c"],
                   env=os.environ | {"OMPI_CC": "gcc"}, check=True)
    command = [str(MPI / "mpirun"), "-n", "2", "--bind-to", "core", "--mca", "pml", "cm",
               "--mca", "mtl", "ofi", "--mca", "btl", "self",
               "--mca", "mtl_ofi_provider_include", "tcp;ofi_rxm", binary]
    setups = available(setups, str(MPI.parent / "lib"))
    return (compare(setups, command, ["ping-pong", "per message in a stream"], runs) |
            compare_starts(setups, [*command, "init"], ["MPI_Init"], runs))


def measure_footprint(setups: list[Setup], runs: int) -> Figures:
    return compare_starts(setups, [str(PROGRAMS / "footprint"), "1000"],
                          ["start-up", "resident with 1,000 peers"], runs)


def time_rule_loading(runs: int) -> None:
    setups = [Setup(f"{count:,}", "steer", rules=count) for count in (1, 10_000, 100_000)]
    spent = [min(times) for times in measure_footprint(setups, runs)["start-up"].values()]
    small, large = spent[1] - spent[0], spent[2] - spent[0]
    print(f"\nLoading 10,000 rules takes {small / 1e6:.1f} ms, and 100,000 take "
          f"{large / 1e6:.1f} ms: {large / small:.1f} times as long.")


def duration(ns: float) -> str:
    if ns >= 1e6:
        return f"{ns / 1e6:.1f} ms"
    return f"{ns / 1e3:.2f} µs" if ns >= 1e3 else f"{ns:.1f} ns"


def as_ratios(digits: int) -> Show:
    """The ratio of the fastest turns, then the median ratio of turns taken side by side."""
    def show(column: str, times: list[float], base: list[float]) -> str:
        if times is base:
            return f"{duration(min(base))} ({duration(median(base))})"
        typical = median(hooked / unhooked for hooked, unhooked in zip(times, base))
        return f"{min(times) / min(base):.{digits}f}× ({typical:.{digits}f})"
    return show


def as_count(column: str, counts: list[float], base: list[float]) -> str:
    return f"{base[0]:.0f}" if counts is base else f"{counts[0] - base[0]:+.0f}"


def as_added(column: str, values: list[float], base: list[float]) -> str:
    unit, scale = ("ms", 1e6) if column == "start-up" else ("MiB", 2**20)
    if values is base:
        return f"{min(base) / scale:.1f} {unit}"
    return f"{(min(values) - min(base)) / scale:+.1f} {unit}"


def print_table(title: str, figures: Figures, show: Show) -> None:
    rows = [[title, *figures]]
    for setup in next(iter(figures.values())):
        rows.append([setup, *(show(name, column[setup], column[UNHOOKED.name])
                              for name, column in figures.items())])
    widths = [max(len(row[i]) for row in rows) for i in range(len(rows[0]))]
    rows.insert(1, ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]])
    print()
    for row in rows:
        cells = [row[0].ljust(widths[0])] + [c.rjust(w) for c, w in zip(row[1:], widths[1:])]
        print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parts = ["loops", "instructions", "mpi", "footprint", "tracing", "rules"]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--repeats", type=int, default=10, help="runs of each setup (default: 10)")
    parser.add_argument("--setups", default="", metavar="REGEX", help="only these rows")
    parser.add_argument("--loops", default="", metavar="REGEX", help="only these loops")
    parser.add_argument("--part", action="append", choices=parts, help="only these tables")
    arguments = parser.parse_args()
    parts = arguments.part or parts
    setups = [s for s in SETUPS if not s.hook or re.search(arguments.setups, s.name)]
    setups = available(setups)
    loops = [name for name in LOOPS if re.search(arguments.loops, name)]

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = re.search(r"libfabric: (.*)", ask_libfabric("--version", LIBFABRIC))
    print(f"{model[1] if model else 'unknown CPU'}, {os.cpu_count()} CPUs, "
          f"libfabric {version[1] if version else 'of unknown version'}; "
          f"{arguments.repeats} runs of {TURNS} turns each; the fastest turn (and the median)")
    if "loops" in parts:
        print_table("Time over shm", time_loops(setups, arguments.repeats, loops), as_ratios(2))
    if "instructions" in parts and shutil.which("valgrind"):
        print_table("Instructions", {loop: {s.name: count_instructions(s, loop) for s in setups}
                                     for loop in loops if loop in list(LOOPS)[:2]}, as_count)
    if "mpi" in parts:
        print_table("Open MPI 5 over tcp", time_mpi(setups, arguments.repeats), as_ratios(3))
    if "footprint" in parts:
        print_table("Footprint", measure_footprint(setups, arguments.repeats), as_added)
    if "tracing" in parts:
        print_table("Tracing", time_loops(available(TRACERS), arguments.repeats, ["self-send"]),
                    as_ratios(2))
    if "rules" in parts:
        print_table("Rules", time_loops(RULE_COUNTS, arguments.repeats, ["self-send"]), as_ratios(2))
        time_rule_loading(arguments.repeats)


if __name__ == "__main__":
    main()
