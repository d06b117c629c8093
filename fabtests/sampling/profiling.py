# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs MPI programs under the PMPI timer, and writes records with any time profile."""

import collections
import os
import struct
import subprocess
from pathlib import Path

from diagnose import forge
import harness

HERE = Path(__file__).parent


def mark(source, name):
    """The line that carries this mark."""
    lines = (HERE / source).read_text().splitlines()
    (line,) = [n for n, text in enumerate(lines, 1) if text.rstrip(" */").endswith(f"mark: {name}")]
    return line


def build(mpi, source, *flags):
    return mpi.compile(f"fabtests/sampling/{source}", *flags)


def run(job, mpi, ranks, *command, **variables):
    job.run(*mpi.launcher(ranks, "rerouted"), *command, **variables)
    return job.report()


def run_workload(job, mpi, ranks, name, steps):
    return run(job, mpi, ranks, build(mpi, "workloads.c"), name, steps)


class Truth:
    """What the timer measured: each rank's share, and the seconds of all by call and place."""

    def __init__(self, directory):
        self.shares, self.sites = {}, collections.Counter()
        for path in directory.iterdir():
            run_line, *sites = [line.split() for line in path.read_text().splitlines()]
            self.shares[int(path.name)] = sum(float(site[3]) for site in sites) / float(run_line[1])
            for call, module, offset, seconds in sites:
                self.sites[call, module, int(offset, 16)] += float(seconds)

    def top_lines(self, count):
        """As binutils reads them."""
        return [(call, int(subprocess.check_output(
            [harness.need_program("addr2line"), "-e", module, hex(offset - 1)],
            text=True).split()[0].rpartition(":")[2]))
                for (call, module, offset), _ in self.sites.most_common(count)]


def run_timed(job, mpi, ranks, *command, **options):
    times = job.cwd / "timer"
    times.mkdir(exist_ok=True)
    timer = build(mpi, "timer.c", "-shared", "-fPIC")
    report = run(job, mpi, ranks, "env", f"LD_PRELOAD={timer}", f"TIMER_DIR={times}", *command, **options)
    return report, Truth(times)


def share(rank, key="communicating_ns"):
    return rank[key] / rank["profiled_ns"]


def where(site):
    return site["call"], site["line"]


FULL = os.environ.get("FISCOPE_ACCURACY") == "full"

MODULE, STACK, THREAD, SAMPLES = range(17, 21)
OUTSIDE, WORKING, WAITING, RECEIVING, TRANSMITTING = range(1, 6)
SLOT = 10 * forge.MS
EPOCH = 1_700_000_000 * forge.SECOND
CALLS = ["MPI_Init", "MPI_Allreduce", "MPI_Wait", "MPI_Finalize"]


def add_stacks(record, modules, stacks):
    """A stack is a list of (module, offset), with modules counted from 1."""
    for number, name in enumerate(modules, 1):
        record.blocks.append(forge.block(
            MODULE, struct.pack("II32sQQ", number, 1, bytes([number]), 0, 0) + f"/gone/{name}\0".encode()))
    for number, frames in enumerate(stacks, 1):
        record.blocks.append(forge.block(STACK, struct.pack(
            f"IHH{len(frames)}Q", number, forge.TRECV, len(frames),
            *[module << 48 | offset for module, offset in frames])))


def add_samples(record, samples):
    """A sample is (state, call, peer, share of CPU wait)."""
    end = forge.START + len(samples) * SLOT
    record.blocks.append(forge.block(THREAD, struct.pack(
        "IiQIIQQIIQIIQQ", 1, 1000 + record.rank, (EPOCH + forge.START) // SLOT, 0,
        len(samples), end, end, 2, 0, 0, 0, 0, len(samples), len(samples))))
    words = [struct.pack("IHBB", record.peer_id(peer), CALLS.index(call) + 1, state, round(255 * starved))
             for state, call, peer, starved in samples]
    for index in range(0, len(words), 510):
        record.blocks.append(forge.block(
            SAMPLES, struct.pack("II", 1, index // 510) + b"".join(words[index:index + 510]).ljust(4080, b"\0")))
    return record


def computing(count, starved=0):
    return [(OUTSIDE, "MPI_Allreduce", None, starved)] * count


def waiting(count, peer=None, call="MPI_Allreduce", state=RECEIVING, starved=0):
    return [(state, call, peer, starved)] * count


def forge_job(directory, series, function="solve", add_traffic=lambda record: None, **options):
    """Call N of CALLS is made at solve.c:10N."""
    for rank, samples in enumerate(series):
        record = forge.Record(rank, len(series), seconds=-(-len(samples) // 100), **options)
        add_traffic(record)
        add_stacks(record, ["libmpi.so.40", "solver"],
                   [[(1, 8), (2, number), (2, 100)] for number in range(1, len(CALLS) + 1)])
        add_samples(record, samples).save(directory)
    (directory / "symbols.tsv").write_text("module\t02\tcomplete\n" + "".join(
        f"frame\t{number}\t{call}\t{function}\t/src/solve.c\t{10 * number}\n"
        for number, call in enumerate(CALLS, 1)) + "frame\t64\t\tmain\t/src/main.c\t5\n")
