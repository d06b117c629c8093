# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The hook's events, as babeltrace2 reads them from a real lttng-sessiond's recording."""

import collections
import errno
import re
import subprocess
from pathlib import Path

import harness
import pytest
from tracing import SCENES, TRAFFIC, Events, Steps, free_ports

CALLS = ("send,sendv,sendmsg,senddata,inject,tsend,tsendv,tsendmsg,tsenddata,tinject,"
         "read,readv,readmsg,write,writev,writemsg,inject_write,atomic,fetch_atomic")


def tags(events, op="fi_tsend"):
    return [post["tag"] for post in events.named("post", op=op)]


@pytest.mark.sanitized
@pytest.mark.parametrize("libfabric", harness.LIBFABRICS)
def test_events_equal_the_traffic(user, libfabric):
    if libfabric != harness.LIBFABRICS[0]:
        user.reach(harness.conda(f"libfabric-{libfabric}"))
    done = user.record(TRAFFIC, "shm", 3, 64, CALLS, libfabric=libfabric, PMI_RANK=4)
    events = user.events()
    posts = {post["id"]: post for post in events.named("post")}
    counts = collections.Counter(post["op"] for post in posts.values())
    assert counts == {f"fi_{call}": 3 for call in CALLS.split(",")} | {
        "fi_recv": 9, "fi_recvv": 3, "fi_recvmsg": 3, "fi_trecv": 9, "fi_trecvv": 3,
        "fi_trecvmsg": 3}
    assert {(event["rank"], event["pid"]) for event in events} == {(4, events[0]["pid"])}
    assert {post["len"] for post in posts.values()} == {64}
    assert tags(events) == [15, 16, 17]
    assert {post["data"] for post in events.named("post", op="fi_tsenddata")} == {0x5a}

    completions = events.named("complete", match="exact", err=0)
    assert sorted(one["id"] for one in completions) == sorted(
        key for key, post in posts.items() if "inject" not in post["op"])
    assert len(events.named("complete")) == len(completions)
    assert all(post["silent"] == ("inject" in post["op"]) for post in posts.values())
    for one in completions:
        post = posts[one["id"]]
        assert (one["op"], one["context"], one["peer"]) == (post["op"], post["context"], post["peer"])
        if "trecv" in one["op"]:
            assert (one["len"], one["tag"]) == (64, post["tag"])

    opened = [(one["obj"], one["fid_class"]) for one in events.named("open")]
    assert [kind for _, kind in opened] == "fabric domain av cq ep cq ep mr mr".split()
    assert sorted((one["obj"], one["fid_class"]) for one in events.named("close")) == opened
    assert [(one["mr"], one["len"]) for one in events.named("mr_reg")] == [(8, 192), (9, 192)]
    assert [(one["count"], one["fi_addr"]) for one in events.named("av_insert")] == [(1, 0), (1, 1)]
    assert f"eagain {sum(one['count'] for one in events.named('refused'))}\n" == done.stdout
    assert not events.named("poll")


@pytest.mark.sanitized
def test_edge_cases_and_errors(user):
    user.record(SCENES, "shm", "edges")
    events = user.events()
    (wildcard,) = events.named("post", op="fi_trecvv", len=0, peer=0, context=0, ignore=2**64 - 1)
    assert events.named("complete", id=wildcard["id"], tag=5, len=0)
    cancelled, abandoned = events.named("post", op="fi_trecv")
    assert events.named("call", op="fi_cancel", context=cancelled["context"])
    for name in ("complete", "cq_error"):
        assert len(events.named(name, id=cancelled["id"], err=errno.ECANCELED)) == 1
    assert [one["op"] for one in events.named("error") if one["err"] > 0] == ["fi_setopt"]
    assert [one["id"] for one in events.named("abandon")] == [abandoned["id"]]


def test_a_storm_of_refusals_is_counted_in_few_events(user):
    user.record(SCENES, "shm", "storm")
    refused = user.events().named("refused", op="fi_tinject")
    assert sum(one["count"] for one in refused) == 1000000
    assert refused[0]["count"] == 1 and len(refused) < 1000


def test_empty_polls_are_traced_on_request(user):
    user.record(SCENES, "tcp;ofi_rxm", "edges", FI_TRACE_POLLS=1)
    events = user.events()
    assert events.named("poll", op="fi_cq_read", empty=1, ret=-errno.EAGAIN)
    assert sum(one["ret"] for one in events.named("poll", empty=0) if one["ret"] > 0) == 3


def test_connections(user):
    (port,) = free_ports(1)
    pingpong = [harness.need_program("fi_pingpong"), "-p", "tcp", "-e", "msg", "-I", 10, "-S", 64]
    user.begin_session()
    server = user.start(*pingpong, "-B", port)
    harness.wait_until(lambda: re.search(f":{port:04X} [0:]* 0A", Path("/proc/net/tcp").read_text()))
    user.run(*pingpong, "-P", port, "127.0.0.1")
    user.finish(server)
    events = user.end_session()
    assert sorted(one["kind"] for one in events.named("connection")) == [
        "connected", "connected", "connreq"]
    assert {"fi_listen", "fi_connect", "fi_accept"} <= {one["op"] for one in events.named("call")}
    arrows = user.timeline(directory=user.trace).arrows
    ways = collections.Counter((send.rank, receive.rank) for send, receive in arrows
                               if send.args["len"] == 64)
    assert ways == {(0, 1): 10, (1, 0): 10}


@pytest.mark.sanitized
def test_a_users_session_starts_late_and_stops_early(user):
    user.lttng("list")
    job = Steps(user)
    job.send(20000)  # by now the core skips most calls
    user.begin_session()
    job.send(5000)
    user.lttng("stop")
    job.send(100)
    user.lttng("start")
    job.send(10)
    events = user.end_session()
    job.finish()
    assert tags(events) == [*range(20000, 25000), *range(25100, 25110)]
    assert len(events.named("complete")) == 2 * 5010
    assert not events.named("open")
    assert {(one["obj"], one["fid_class"], one["provider"]) for one in events.named("object")} == {
        (number, kind, "shm")
        for number, kind in enumerate("fabric domain av cq ep cq ep cq ep".split(), 1)}
    timeline = user.timeline(directory=user.trace)
    assert len(timeline.arrows) == 5010 and "not the whole job" in timeline.words


def test_events_are_enabled_and_filtered_on_a_running_job(user):
    user.begin_session("fiscope:close")
    job = Steps(user)
    job.send(100)
    user.lttng("enable-event", "--userspace", "fiscope:post", "--filter",
               "tag >= 20100 && tag < 20103 && op == 13")
    job.send(30000)
    job.finish()
    events = user.end_session()
    assert [(one["op"], one["tag"]) for one in events.named("post")] == [
        ("fi_tsend", tag) for tag in (20100, 20101, 20102)]
    assert {one["event"] for one in events} == {"post", "close"}


def test_a_snapshot_is_a_flight_recorder(user):
    user.lttng("create", "own", "--snapshot", f"--output={user.trace}")
    user.lttng("enable-channel", "--userspace", "--subbuf-size=32k", "--num-subbuf=4", "small")
    user.lttng("enable-event", "--userspace", "--channel=small", "fiscope:*")
    user.lttng("start")
    job = Steps(user)
    job.send(20000)
    user.lttng("regenerate", "statedump")
    user.lttng("snapshot", "record")
    job.finish()
    sent = tags(Events(user.trace))
    assert sent[-100:] == list(range(19900, 20000)) and len(sent) < 2000
    arrows = user.timeline(directory=user.trace).arrows
    assert arrows[-1][0].args["tag"] == hex(19999)


@pytest.mark.parametrize("preload", [[], ["LD_PRELOAD=liblttng-ust-fork.so.1"]])
def test_fork(user, preload):
    user.begin_session("fiscope:post")
    user.lttng("enable-event", "--userspace", "fiscope:call", "--filter", "op == 0")
    user.run("env", *preload, SCENES, "shm", "forks")
    child, parent = user.end_session().named("post", op="fi_tsend")
    assert (child["tag"], parent["tag"]) == (0xc, 0xd) and child["pid"] != parent["pid"]


def test_a_process_ends_with_its_last_thread(user):
    user.lttng("list")
    assert user.run(SCENES, "shm", "last_thread").stderr == ""


@pytest.mark.parametrize("ending, status", [("exit", 0), ("kill", 137)])
def test_an_untidy_end_keeps_its_events(user, ending, status):
    user.record(TRAFFIC, "shm", 5, 64, "tsend", ending, status=status)
    assert tags(user.events(), "fi_trecv") == [*range(5), 0xdead]
    assert user.timeline().slices[-1].args["state"] == "unfinished"


def has_lttng(user, job):
    maps = subprocess.check_output([*user.prefix, "cat", f"/proc/{job.process.pid}/maps"], text=True)
    return "liblttng-ust.so" in maps


@pytest.mark.parametrize("hook", ["perf", "trace"])
def test_lttng_is_loaded_only_for_trace(user, hook):
    user.lttng("list")
    job = Steps(user, hook=hook)
    assert has_lttng(user, job) == (hook == "trace")
    job.finish()


def test_a_daemon_that_starts_after_the_job_is_found(user):
    job = Steps(user)
    job.send(100)
    user.begin_session()
    harness.wait_until(lambda: "fiscope:post" in user.lttng("list", "--userspace"))
    user.lttng("regenerate", "statedump")
    job.send(50)
    events = user.end_session()
    job.finish()
    assert tags(events) == list(range(100, 150)) and events.named("object", fid_class="ep")


@pytest.mark.sanitized
def test_the_log_has_a_line_for_each_call_and_completion(user):
    log = user.run(TRAFFIC, "shm", 20000, 64, "tsend", FI_LOG_LEVEL="trace").stderr
    sent = re.findall(r":ep_data:fi_tsend\(\):0<trace> ep 5 id (\d+) len 64 addr 1 tag (\w+)", log)
    assert [int(tag, 0) for _, tag in sent] == list(range(20000))
    assert re.findall(r"fi_cq_read\(\).* completes fi_tsend id (\d+)", log) == [n for n, _ in sent]
    assert len(re.findall(r"completes fi_trecv id \d+ len 64 tag", log)) == 20000
    assert re.search(r"fi_mr_reg\(\).* len 192 access 0x3f00 opens mr 8\n", log)
    assert log.count("\n") < 80200
    assert user.traffic().stderr == ""


def test_the_manual_and_the_recording_have_every_event_and_field(user):
    user.lttng("list")
    job = Steps(user, *user.recorder(), hook=None)
    listing = user.lttng("list", "--userspace", "--fields")
    (session,) = re.findall(r"fiscope-[0-9a-f]{8} ", user.lttng("list"))
    recorded = user.lttng("list", session.strip())
    job.finish()
    manual = (harness.TOP / "man/fiscope-trace.7").read_text()
    sections = dict(re.findall(r"^\.Ss fiscope:(.*)\n((?:(?!\.S[sh]).*\n)*)", manual, re.M))
    events = re.findall(r"fiscope:(\w+) \(loglevel.*\n((?: +field: .*\n)*)", listing)
    assert len(events) == 19
    for name, fields in events:
        assert f"fiscope:{name} " in recorded
        (section,) = [text for title, text in sections.items() if name in re.split(r"\W+", title)]
        documented = set(re.findall(r"\w+", " ".join(re.findall(r"^\.It Va (.*)", section, re.M))))
        assert documented == set(re.findall(r"field: ([a-z]\w*)", fields)) - {"rank", "pid", "mark"}


def test_flow_rules_and_their_labels(user):
    (user.cwd / "rules").write_text("rule second match op=tsend tag=1 then tag 9\n")
    user.record(TRAFFIC, "shm", 3, 64, "tsend", options=["--hooks", "steer"],
                FI_STEER_RULES=user.cwd / "rules")
    events = user.events()
    assert events.named("rule", outcome="installed", name="second", backend="ops")
    assert [post["label"] for post in events.named("post", op="fi_tsend")] == [0, 9, 0]


def test_a_refused_connection(user):
    user.record(SCENES, "tcp;ofi_rxm", "refused_connection")
    assert [one["err"] for one in user.events().named("eq_error")] == [errno.ECONNREFUSED]
