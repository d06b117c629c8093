# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The MPI layer's overhead under Debian's Open MPI in shared memory, beside mpiP's."""

import os
import re
import subprocess
from statistics import median

from setups import FISCOPE, PERF, PROGRAMS, TOP, UNHOOKED, Command, Setup, run_to_end, scratch_directory
from tables import as_ratios, duration

LAUNCHER = ["mpirun", "-n", "2", "--bind-to", "core", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo",
            "--mca", "btl", "self,vader"]
MPIP = Setup("mpiP")
MPIP_LIBRARY = os.environ.get("FISCOPE_BENCH_MPIP")
PING_PONG, RESIDENT = "ping-pong", "1,000 sites and channels"
# In the order in which mpi_loops.c prints them.
COLUMNS = ["Irecv, Isend, Waitall", "the same, 64 at once", "empty Iprobe", "Allreduce alone", PING_PONG, RESIDENT]


def peers() -> list[Setup]:
    if not MPIP_LIBRARY:
        print("\nLeft out: mpiP, as FISCOPE_BENCH_MPIP does not name a libmpiP.so.")
    return [MPIP] if MPIP_LIBRARY else []


def launch(setup: Setup, command: Command) -> str:
    """Runs a program as a user would under each tool."""
    with scratch_directory() as scratch:
        if setup is PERF:
            command = [FISCOPE, "run", "--no-report", "-o", f"{scratch}/records", "--", *LAUNCHER, *command]
        else:
            command = [*LAUNCHER, *(["-x", f"LD_PRELOAD={MPIP_LIBRARY}"] if setup is MPIP else []), *command]
        return run_to_end(UNHOOKED, command, scratch, LD_LIBRARY_PATH="")


def show(column: str, values: list[float], base: list[float]) -> str:
    if column == PING_PONG:
        return as_ratios(2)(column, values, base)
    if column == RESIDENT:
        return f"{median(base) / 2**20:.1f} MiB" if values is base else f"{(median(values) - median(base)) / 2**20:+.1f} MiB"
    return duration(min(base)) if values is base else f"{min(values) - min(base):+,.1f} ns"


def loops() -> Command:
    program = str(PROGRAMS / "mpi_loops")
    subprocess.run(["mpicc", "-O2", "-g", "-o", program, TOP / "fabtests/bench/mpi_loops.c"], check=True)
    return [program]


def read_loops(text: str) -> list[float]:
    return [float(figure) for figure in re.findall(r"^figure (\S+)$", text, re.M)]
