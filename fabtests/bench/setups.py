# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The hooks that the benchmark compares, and how a program is run under them."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Callable, Iterator

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build/default"
PROGRAMS = BUILD / "fabtests/bench"
CONDA = Path(os.environ["FISCOPE_CACHE"]) / "conda"
PREFIX = Path(os.environ.get("FISCOPE_BENCH_PREFIX", BUILD / "prefix"))
LIBFABRIC = os.environ.get("FISCOPE_BENCH_LIBFABRIC", str(CONDA / "libfabric-2.6/lib"))
FISCOPE = str(PREFIX / "bin/fiscope")

Command = list[str]


@dataclass(frozen=True)
class Setup:
    """One row of a table."""

    name: str
    hook: str = ""
    env: dict[str, str] = field(default_factory=dict)
    rules: str = field(default="", repr=False)
    recording: bool = False

    @property
    def is_upstream(self) -> bool:
        return self.hook.startswith("ofi_")


def exact_rules(count: int) -> str:
    """One of them counts the workloads' tagged sends."""
    return "".join(f"rule r{i} match op=tsend tag={7 + i} then count\n" for i in range(count))


# The first rule of each kind matches the workloads' tagged sends, and so does no other of its kind.
RULE_KINDS = {
    "exact tags": "op=tsend tag={tag} then count",
    "masked tags": "op=tsend tag={tag}/{mask} then count",
    "lists of tags": "op=tsend tag={tag},{far} then count",
    "ranges of lengths": "op=tsend len={low}..{high} then count",
    "peers and ranges": "op=tsend peer={i} len=0..{high} then count",
    "domains": "op=tsend domain={name} then count",
    "time windows": "op=tsend time={i}h..{next}h then count",
    "labels": "op=tsend tag={tag} then tag 1",
    "ends of tables": "op=tsend len<={high} then miss",
}


def rules_of_kinds(kinds: list[str], count: int) -> str:
    """The kinds take turns, and only the first rule of all matches."""
    return "".join(f"rule r{i} match " + kinds[i % len(kinds)].format(
        i=i, next=i + 1, tag=7 + i, far=10**6 + i, mask=(1 << 16 + i % 40) - 1, low=i * 10**4,
        high=i * 10**4 + 9999, name=f"nic{i}" if i else "*") + "\n" for i in range(count))


UNHOOKED = Setup("unhooked")
# glibc's locks and system calls cost more once a process has a second thread, such as fiscope's.
THREADED = Setup("unhooked, with an idle thread", env={"BENCH_IDLE_THREAD": "1"})
PROFILE = Setup("upstream profile", "ofi_hook_profile")
MONITOR = Setup("upstream monitor", "ofi_hook_monitor")
PERF = Setup("perf", "perf")
PERF_TIMED = Setup("perf, every call timed", "perf", {"FI_PERF_SAMPLE": "1"})
PERF_TRACE = Setup("perf;trace, not recording", "perf;trace")
STEER_COUNTING = Setup("perf;steer, counting sends", "perf;steer", rules=exact_rules(1))
SNIFF = Setup("sniff, headers", "sniff")
ALL_FOUR = Setup("all four, counting sends", "perf;trace;steer;sniff", rules=exact_rules(1))
RECORDING = Setup("trace, recording", "trace", recording=True)
UPSTREAM_TRACE = Setup("upstream trace, log to a pipe", "ofi_hook_trace", {"FI_LOG_LEVEL": "trace"})


def environment(setup: Setup, scratch: Path) -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if not k.startswith("FI_")}
    env.update(LD_LIBRARY_PATH=LIBFABRIC, FI_TCP_IFACE="lo", FI_UDP_IFACE="lo",
               FI_OFI_HOOK_MONITOR_BASEPATH=str(scratch), OMP_NUM_THREADS="1",
               OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", **setup.env)
    if setup.hook:
        env.update(FI_HOOK=setup.hook, FI_SCOPE_DIR=f"{scratch}/records")
    if setup.hook and not setup.is_upstream:
        env.update(FI_PROVIDER_PATH=str(PREFIX / "lib/libfabric"))
    if setup.rules:
        (scratch / "rules").write_text(setup.rules)
        env.update(FI_STEER_RULES=f"{scratch}/rules")
    return env


@contextmanager
def scratch_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fiscope-bench-") as name:
        yield Path(name)


def run_to_end(setup: Setup, command: Command, scratch: Path, **variables: str) -> str:
    """Returns all that it printed."""
    done = subprocess.run(command, env=environment(setup, scratch) | variables, cwd=scratch, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          errors="replace", timeout=1800)
    if done.returncode:
        sys.exit(f"bench: {setup.name}: {' '.join(command)} failed:\n{done.stdout[-2000:]}")
    return done.stdout


@contextmanager
def running(setup: Setup, command: Command) -> Iterator[Callable[[], list[float]]]:
    """Starts a command that measures once for each line of input. Yields a way to give it a turn."""
    if setup.recording:
        # The job itself runs under trace alone.
        command = [FISCOPE, "run", "--no-report", "--hooks", "trace", "--", "env", "FI_HOOK=trace", *command]
    with scratch_directory() as scratch:
        log = subprocess.Popen(["tail", "-c", "2000"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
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
        if job.returncode:
            sys.exit(f"bench: {setup.name}: {' '.join(command)} failed:\n{complaints}")


def saw_transfers(records: Path) -> bool:
    report = subprocess.run([FISCOPE, "report", "--json", records], capture_output=True, text=True)
    return not report.returncode and any(op["kind"] == "transfer" for op in json.loads(report.stdout)["ops"])


@cache
def is_loaded(hook: str, command: tuple[str, ...], transfers: bool) -> bool:
    setup = Setup(hook, hook)
    with scratch_directory() as scratch:
        if setup.is_upstream:
            log = run_to_end(setup, list(command), scratch, FI_LOG_LEVEL="trace")
            return f"Installing {hook.removeprefix('ofi_hook_')} hook" in log
        log = run_to_end(setup, list(command), scratch, LD_DEBUG="files")
        if hook == "perf" and transfers and not saw_transfers(scratch / "records"):
            return False
        return all(re.search(rf"calling init: .*/fiscope/{name}\.so$", log, re.M) for name in hook.split(";"))


def loaded(setups: list[Setup], command: Command, transfers: bool = False) -> list[Setup]:
    """libfabric skips a hook that it cannot find, which would then seem to cost nothing."""
    absent = [setup for setup in setups if setup.hook and not is_loaded(setup.hook, tuple(command), transfers)]
    for setup in absent:
        if not setup.is_upstream:
            sys.exit(f"bench: {' '.join(command)} does not run under {setup.hook}")
        print(f"\nLeft out: {setup.hook}, which this program's libfabric did not load.")
    return [setup for setup in setups if setup not in absent]
