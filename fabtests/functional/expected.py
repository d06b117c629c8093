# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Where each scenario can run, and what perf must say of it."""

from dataclasses import dataclass, field

from functional.transcripts import LEN, ROUNDS as R
from harness import LIBFABRICS


def on(*providers, versions=LIBFABRICS):
    return {(provider, version) for provider in providers for version in versions}


OLD, NEW = LIBFABRICS[:1], LIBFABRICS[1:]
MOCK = on("mock")
SOCKETS = on("sockets")
RXM = on("tcp;ofi_rxm")
SHM = on("shm")
# Asked for a connectionless endpoint, tcp 1.17 is tcp;ofi_rxm.
TCP = on("tcp", versions=NEW)
RXD = on("udp;ofi_rxd")
RDM = SHM | TCP | RXM | RXD | SOCKETS
CONNECTED = on("tcp") | SOCKETS


@dataclass
class Scenario:
    """A transfer's figures default to those of calls that all complete, in the plain way."""

    beds: set
    transfers: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)  # by operation, code and place
    unmatched: int = 0
    remote: int = 0


def calls(count, **figures):
    return {"count": count, "completed": count, "errors": 0, "untimed": 0, "untracked": 0,
            "abandoned": 0} | figures


def silent(count):
    return calls(count, completed=0)


def receives(count, /, **figures):
    return calls(count, received_bytes=count * LEN) | figures


def plain(count):
    return {"fi_send": calls(count), "fi_recv": receives(count)}


def tagged(count):
    return {"fi_tsend": calls(count), "fi_trecv": receives(count)}


def waited(count):
    return {"fi_inject": silent(count), "fi_recv": receives(count)}


BOTH = plain(R) | tagged(R)
TWINS = {"fi_tinject": silent(2 * R), "fi_trecv": calls(2 * R, untimed=2 * R, received_bytes=24 * R)}

# Left out, because they go wrong unhooked too: rxd loses the context of a send with FI_INJECT and
# reports no truncation, rxm frees a busy queue twice, and on 1.17 shm hangs in a peek and rxm in a
# truncated receive.
SCENARIOS = {
    # completions.c
    "messages": Scenario(RDM, BOTH | {
        "fi_trecv": calls(2 * R, received_bytes=R * (LEN + 8)), "fi_tsenddata": calls(R)}),
    "injects": Scenario(RDM - RXD, {
        "fi_inject": silent(R), "fi_sendmsg": calls(R),
        "fi_recv": calls(2 * R, received_bytes=R * (LEN + 8))}),
    "duplicate_contexts": Scenario(RDM, TWINS),
    "null_contexts": Scenario(RDM, TWINS),
    "selective": Scenario(RDM, {
        "fi_tsend": silent(R), "fi_tsendmsg": calls(2 * R, completed=R),
        "fi_trecv": receives(3 * R)}),
    "multi_receive": Scenario(RDM, {
        "fi_inject": silent(4 * R),
        "fi_recvmsg": calls(R, completed=4 * R, received_bytes=4 * R * LEN)}),
    "peek_and_claim": Scenario(RDM - on("shm", versions=OLD), tagged(3 * R) | {
        "fi_tinject": silent(3 * R),
        "fi_trecvmsg": calls(7 * R, completed=6 * R, empty=R, received_bytes=R * LEN)}),
    "cancel": Scenario(RDM, {
        "fi_tsend": calls(R), "fi_trecv": receives(R, count=2 * R, cancelled=R)}),
    "truncation": Scenario(RDM - RXD - on("tcp;ofi_rxm", versions=OLD), {
        "fi_tinject": silent(R), "fi_trecv": receives(0, count=R, errors=R)},
        {("fi_trecv", "FI_ETRUNC", "completion"): R}),
    "close_with_pending": Scenario(RDM, {
        "fi_tsend": calls(R), "fi_trecv": receives(R, count=2 * R, abandoned=R)}),
    "counters": Scenario(RDM, {"fi_send": silent(R), "fi_recv": silent(R)}),
    "remote_data": Scenario(RDM, {
        "fi_writedata": calls(R), "fi_inject": silent(R),
        "fi_recv": calls(R, received_bytes=8 * R)}, remote=R),
    "formats": Scenario(RDM, {
        "fi_tsend": calls(5 * R), "fi_trecv": calls(5 * R, received_bytes=None)}),
    "triggered": Scenario(SOCKETS, {"fi_sendmsg": calls(R), "fi_recv": receives(R)}),
    "deferred": Scenario(SOCKETS, {"fi_recv": receives(R)}),
    # contexts.c
    "alias": Scenario(SOCKETS, {
        "fi_tsend": calls(3 * R, completed=2 * R), "fi_trecv": receives(3 * R)}),
    "scalable": Scenario(SOCKETS, plain(2 * R)),
    "shared_contexts": Scenario(SOCKETS, {
        "fi_send": calls(2 * R), "fi_recv": receives(2 * R, count=2 * R + 1, abandoned=1)}),
    "peer_queue": Scenario(on("shm", versions=NEW) | MOCK, {
        "fi_send": silent(R), "fi_recv": receives(R)}),
    "peer_receive_context": Scenario(SHM | MOCK | on("tcp;ofi_rxm", versions=["2.6"])),
    "collectives": Scenario(RXM, {"fi_barrier": calls(R), "fi_allreduce": calls(R, bytes=16 * R)}),
    # connections.c
    "connect": Scenario(CONNECTED, plain(R)),
    "reject": Scenario(CONNECTED),
    "passive_handle": Scenario(on("tcp")),
    "connected_shared_receives": Scenario(CONNECTED, plain(2 * R)),
    "written_events": Scenario(RDM),
    "completion_events": Scenario(on("sockets", versions=["1.17", "1.22"])),
    # objects.c
    "wait_descriptor": Scenario(RDM - SHM, waited(2 * R)),
    "wait_set": Scenario(RDM - SHM, waited(R)),
    "poll_set": Scenario(RDM, waited(R)),
    "getinfo_with_open_objects": Scenario(RDM),
    "busy_close": Scenario(RDM - RXM | MOCK, plain(R)),
    "thread_completion": Scenario(RDM, plain(R)),
    "two_fabrics": Scenario(RDM | MOCK, plain(3)),
    "registrations": Scenario(RDM, {"fi_writemsg": calls(3)}, remote=3),
    # quirks.c
    "owned_table": Scenario(MOCK, BOTH),
    "replaced_data_tables": Scenario(MOCK, BOTH),
    "replaced_queue_table": Scenario(MOCK, BOTH),
    "enabled_by_connecting": Scenario(MOCK, BOTH),
    "replaced_tagged_table": Scenario(MOCK, plain(3 * R) | tagged(3 * R)),
    "stacked_in_domain": Scenario(MOCK, BOTH),
    "odd_tables": Scenario(MOCK, BOTH),
    "reused_objects": Scenario(MOCK, BOTH),
    "format_written_back": Scenario(MOCK, BOTH),
    "extensions": Scenario(MOCK, BOTH | {"fi_send": silent(R), "fi_tsend": silent(R)}),
    "every_class": Scenario(MOCK, BOTH),
    # scripted.c
    "refusals": Scenario(MOCK, {"fi_send": calls(R, eagain=2 * R, errors=R)},
                         {("fi_send", "FI_EMSGSIZE", "call"): R}),
    "error_entries": Scenario(MOCK, {
        "fi_send": calls(R, completed=0, errors=R), "fi_inject": silent(R)}, {
        (None, "FI_EHOSTUNREACH", "completion"): R, (None, "FI_EIO", "completion"): R,
        ("fi_send", "FI_ECONNRESET", "completion"): R}, unmatched=R),
    "cancel_one_duplicate": Scenario(MOCK, {
        "fi_recv": receives(R, count=2 * R, cancelled=R, untimed=R)}),
    "multi_receive_releases": Scenario(MOCK, {
        "fi_recv": receives(4 * R, count=3 * R, errors=R)},
        {("fi_recv", "FI_ETRUNC", "completion"): R}),
    "multi_receive_outlives_cancel": Scenario(on("mock", versions=["2.6"]), {"fi_recvmsg": receives(R, cancelled=R)}),
    "shared_multi_receive_without_flags": Scenario(MOCK, {"fi_recv": silent(R)}, unmatched=R),
    "remote_data_consumes_a_receive": Scenario(MOCK, {"fi_recv": calls(R, received_bytes=0)}),
    "one_context_both_ways": Scenario(MOCK, {
        "fi_send": calls(R, untimed=R), "fi_recv": calls(R, untimed=R, received_bytes=None)}),
    "counters_alone": Scenario(MOCK, {"fi_send": silent(R)}),
    "stale_addresses": Scenario(MOCK, {"fi_send": calls(R), "fi_recv": receives(3 * R)}),
}

# The core knows these two providers by name, so the mock takes the name.
IMPERSONATIONS = {
    "tcp": ("thread_completion", Scenario(MOCK, plain(R))),
    "lpp": ("format_kept_private", Scenario(MOCK, BOTH)),
}
