# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The layout of the MPI layer's blocks, under the names that src/record/mpi.h gives their fields."""

import functools
import re
import struct
import subprocess
from pathlib import Path

from diagnose.forge import block

SOURCES = Path(__file__).resolve().parents[2] / "src/record"
ANY, NONE = -2, -1
WORLD, SUM = 1, 3
LATEST_COLLECTIVES, LATEST_CALLS, POINTS_PER_BLOCK, POINT_IS_INSIDE = 16, 32, 170, 1 << 31
ATTACHED, TURNED_OFF, STATIC, UNKNOWN = range(4)


@functools.cache
def call_numbers():
    """Maps a name such as "Send" to its enum mpi_call."""
    names = subprocess.check_output(
        ["cpp", "-P", "-DMPI_CALL(name,...)=name", "-DMPI_CALL_C=MPI_CALL", SOURCES / "mpi_calls.def"],
        text=True).split()
    return {name: number for number, name in enumerate(names, 1)}


@functools.cache
def block_type(name):
    return re.findall(r"^\tBLOCK_(\w+),", (SOURCES / "format.h").read_text(), re.M).index(name)


class Layout:
    """A C struct, given as FIELD=CODE in the struct module's codes. Calling it packs the fields
    that are named, with zeros for the rest, and then the bytes of its last, flexible member."""

    def __init__(self, block_name=None, /, **codes):
        self.block_name, self.struct = block_name, struct.Struct("".join(codes.values()))
        self.zeros = {name: b"" if code.endswith("s") else 0 for name, code in codes.items()}
        self.size = self.struct.size

    def __call__(self, tail=b"", /, **fields):
        body = self.struct.pack(*(self.zeros | fields).values()) + tail
        return block(block_type(self.block_name), body) if self.block_name else body


OP = Layout(began="Q", ended="Q", bytes="Q", number="Q", site="I", comm="I", destination="i",
            send_tag="i", source="i", receive_tag="i", call="H", flags="H", untracked="I")
POINT = Layout(ns="Q", calls="I", site="I", peer="i", peer_is_source="B", repeats="B", gap_us="B",
               reserved="B")
SIGNATURE = Layout(bytes="Q", root="i", call="H", reduction="H")
COLLECTIVE = Layout(signature=f"{SIGNATURE.size}s", digest="Q", began="Q", ended="Q", site="I",
                    counts_sum="I")

LAYER = Layout("MPI_LAYER", attachment="I", flags="I", rank="i", size="i", init_began="Q",
               init_ended="Q", finalize_began="Q", finalize_ended="Q", inside_ns="Q",
               inside_since="Q", library="120s", transport="64s")
SITE = Layout("MPI_SITE", count="Q", ns="Q", longest_ns="Q", interval_outside_ns="Q",
              interval_inside_ns="Q", next_sampled_visit="Q", comm_size="Q", completed_bytes="Q", sent_bytes="Q",
              received_bytes="Q", empty="Q", fabric="32s", errors="Q", first_call="Q", id="I",
              thread="I", call="H", flags="H", depth="I")
THREAD = Layout("MPI_THREAD", id="I", tid="i", calls="Q", ns="Q", polls="Q", polling_since="Q",
                polling_ns="Q", function_sampling="I", level="I", first_slot="Q", points="Q",
                wall_offset="Q", first_call="Q", computing_samples="I", computing_level="I",
                reserved="24s", latest=f"{OP.size * LATEST_CALLS}s")
SERIES = Layout("MPI_SERIES", thread="I", index="I", points=f"{POINT.size * POINTS_PER_BLOCK}s")
REQUEST = Layout("MPI_REQUEST", state="I", waiter="I", awaited="Q", starts="Q", start_site="I",
                 reserved="28s", op=f"{OP.size}s")
COMM = Layout("MPI_COMM", id="I", kind="I", key="Q", flags="I", site="I", rank="i", size="i",
              remote_size="i", leader="i", collectives="Q", epoch_site="I", name="76s",
              latest=f"{COLLECTIVE.size * LATEST_COLLECTIVES}s")
SIGNATURE_COUNT = Layout("MPI_SIGNATURE_COUNT", comm="I", first_site="I", signature=f"{SIGNATURE.size}s",
                         count="Q", first_number="Q", number_sum="Q", last_site="I", reserved="I")
CHANNEL = Layout("MPI_CHANNEL", comm="I", peer="i", peer_in_comm="i", tag="i", sent="Q",
                 sent_bytes="Q", received="Q", received_bytes="Q", sent_tag_sum="Q",
                 received_tag_sum="Q", last_send_time="Q", last_send_bytes="Q", last_send_site="I",
                 last_send_tag="i", last_receive_site="I", lock="I", lock_site="I", posts="I",
                 starts="I", any_source_site="I", any_tag_site="I", reserved="I")

# These are in src/record/progress.h.
MARKS_PER_LEVEL, FIRST_MARKS_KEPT, MESSAGE_IS_SENT, MESSAGE_HAS_SUCCESSOR = 21, 6, 1, 2
MARK = Layout(time="Q", calls="Q", bytes="Q", inside_ns="Q", cpu_span_ns="Q", cpu_ns="Q", cpu_wait_ns="Q",
              site_mix="32s", nominal_ns="Q")
MARKS = Layout("MARKS", thread="I", level="I", marks=f"{MARK.size * MARKS_PER_LEVEL}s")
MESSAGE_SAMPLE = Layout(key="Q", bytes="Q", ended="Q", gap_ended="Q", gap_ns="Q", driven_ns="Q", wait_ns="Q",
                        post_site="I", wait_site="I", peer="i", requests="H", flags="H")
MESSAGE_SAMPLES = Layout("MESSAGE_SAMPLES", level="I", count="I", wait_ns="Q", distinct_wait_ns="Q",
                         samples=f"{MESSAGE_SAMPLE.size * 128}s")
PAUSES = Layout("PAUSES", tid="Q", samples="Q", after_empty_poll="Q", sleeps="Q")

# These are in src/record/computing.h.
COMPUTING_PERIOD_NS, COMPUTING_PER_BLOCK, VISIT_SAMPLES = 7368787, 64, 256
CPU_STATES = {"computing": 0, "blocked": 1, "no-cpu": 2, "other-threads": 3}
VISITS = Layout("MPI_VISITS", site="I", level="I", visits=f"{8 * VISIT_SAMPLES}s")
COMPUTING_SAMPLE = Layout(began="Q", stretch_ns="f", interval_outside_ns="f", after="H", before="H", interval="H",
                          state="B", depth="B", frames="40s")
COMPUTING = Layout("MPI_COMPUTING", thread="I", index="I", samples=f"{COMPUTING_SAMPLE.size * COMPUTING_PER_BLOCK}s")
BINDING = Layout("BINDING", span_ns="Q", cpu_ns="Q", cpus="128s")
