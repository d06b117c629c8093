# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""fiscope rules check, on what people type and what editors save."""

import re

import pytest
from harness import TOP

pytestmark = pytest.mark.sanitized

RULES = """# two rules
rule big  match op=tsend len>=64k then count   # the large ones
rule slow match op=send,tsend peer=3 \\
          then delay 200us
"""
PLAN = ["ops: rule big match op=tsend len>=64k then count",
        "ops: rule slow match op=send,tsend peer=3 then delay 200us"]


def check(job, content, status=0):
    (job.cwd / "f").write_bytes(content.encode() if isinstance(content, str) else content)
    return job.fiscope("rules", "check", "f", status=status)


def test_files_as_editors_save_them(job):
    for content in [
        RULES.encode(), RULES.replace("\n", "\r\n").encode(), RULES.replace("\n", "\r").encode(),
        RULES.encode("utf-8-sig"), RULES.strip().encode(),
        RULES.replace(" ", "\t").encode(), RULES.replace(" ", "\u00a0").encode(),
    ]:
        (job.cwd / "f").write_bytes(content)
        assert job.fiscope("rules", "apply", "--dry-run", "f").stdout.splitlines() == PLAN, content


@pytest.mark.parametrize("content, place", [
    (RULES.encode("utf-16"), "1:1"), (RULES.encode("utf-16-le"), "2:1"), (RULES.encode("utf-16-be"), "1:1"),
    ("# café\nrule a then delay 2µs".encode("latin-1"), "1:6"), (RULES.encode() + b"# cut \xe2\x80", "5:7")],
    ids=["utf-16", "utf-16-le", "utf-16-be", "latin-1", "cut"])
def test_text_that_is_not_utf8_is_refused_as_such(job, content, place):
    (error,) = check(job, content, status=1).stderr.splitlines()
    assert error.startswith(f"f:{place}: ") and "UTF-8" in error


def test_rules_as_people_type_them(job):
    assert "8 rules" in check(job, """
        RULE a MATCH Op = FI_TSEND , Send Len >= 64 KiB THEN Count , DELAY 200 µs
        rule b match op=tsend, len<1.5m, tag = 0x7 / 0xFF then delay 200μs, fail -FI_EIO
        rule größe table Next priority 3 match chance = 1 / 10 then mirror 1, 2, count
        rule d prio=1 then goto next
        rule e match provider=“tcp;ofi_rxm” then meter cir=10 MiB/s, cbs=64k, count
        rule f match time=1s-2min nth=3,5..7 then sample 10% fail eio
        rule g match len=1_000 then to peer=2
        rule h then Link Latency = 1.5 µs, bandwidth 2.5 Gbit/s, count
    """).stdout


ERRORS = [
    ("rule a match op=tsnd then count", 17, "did you mean 'tsend'?"),
    ("rule a match lenght>1 then count", 14, "did you mean 'len'?"),
    ("rule ä match\u00a0len>1 then cuont", 25, "did you mean 'count'?"),
    ("rule a mtach len>1 then count", 8, "did you mean 'match'?"),
    ("rul a match then count", 1, "did you mean 'rule'?"),
    ("rule match len>1 then count", 6, "the rule's name"),
    ("rule a match len>1 count", 20, "put 'then' before"),
    ("rule a match len>1", 19, "expected 'then'"),
    ("rule a match len>1q then count", 19, "unknown unit 'q'"),
    ("rule a match len=9..1 then count", 18, "range is empty"),
    ("rule a match tag=0x10000000000000000 then count", 18, "64 bits"),
    ("rule a match tag=0x1f/0xf then count", 18, "did you mean '0xf/0xf'?"),
    ("rule a match op>tsend then count", 16, "use '='"),
    ("rule a match chance=3/2 then count", 21, "from 0 to 1"),
    ("rule a match chance=1/0 then count", 21, "from 0 to 1"),
    ("rule a match nth=0 then count", 14, "counts from 1"),
    ("rule a match udp.dport=1 then count", 14, "ops back end cannot match 'udp.dport'"),
    ("rule a then pop_vlan", 13, "ops back end cannot do 'pop_vlan'"),
    ("rule a on v0 ingress then delay 1us", 27, "no packet back end can do 'delay'"),
    ("rule a then delay 200", 19, "did you mean '200us'?"),
    ("rule a then delay", 18, "like 'delay 200us'"),
    ("rule a then fail EOI", 18, "did you mean 'EIO'?"),
    ("rule a then drop, count", 19, "'count' cannot follow 'drop'"),
    ("rule a then drop, fail EIO", 19, "both end the rule"),
    ("rule a then set len=1", 17, "no back end can set 'len'"),
    ("rule a then meter cbs=10", 19, "needs a rate"),
    ("rule a then meter cir=1ops cbs=1k", 32, "mixed"),
    ("rule a then meter cir=9 pir=1", 29, "pir is below cir"),
    ("rule a then link", 17, "like 'link bandwidth=1gbit latency=20us'"),
    ("rule a then link latncy=1us", 18, "did you mean 'latency'?"),
    ("rule a then link latency=20", 26, "did you mean '20us'?"),
    ("rule a then link latency=2min", 26, "the maximum is 60s"),
    ("rule a then link latency=1us latency=2us", 30, "given twice"),
    ("rule a then link bandwidth=0gbit", 28, "a bandwidth is from 1"),
    ("rule a then link bandwidth=10Gb/s", 30, "may be bits or bytes"),
    ("rule a then link bandwidth=9ops", 29, "unknown unit 'ops'"),
    ("rule a then goto nowhere", 1, "has no rule"),
    ("rule a then goto 0", 1, "makes a loop"),
    ("rule a then count\0", 18, "control character"),
    ("rule a then" + " " * 5000 + "count", 4097, "limit of 4096 bytes"),
]


@pytest.mark.parametrize("line, column, words", ERRORS, ids=[words for _, _, words in ERRORS])
def test_an_error_gives_its_place_cause_and_a_suggestion(job, line, column, words):
    (error,) = check(job, f"# first\r\n{line}\n", status=1).stderr.splitlines()
    assert error.startswith(f"f:2:{column}: ") and words in error and "; " in error


def test_errors_between_rules(job):
    loop = "rule a then goto x\nrule b table x then goto y\nrule c table y then goto x"
    assert "f:3:1: rule c: going from table 'y' to 'x'" in check(job, loop, status=1).stderr
    twins = "rule a then count\nrule a then drop"
    assert "f:2:1: rule a: line 1 has" in check(job, twins, status=1).stderr
    assert "nothing leads to table 'x'" in check(job, "rule a table x then drop").stderr
    assert "f:2:6: " in check(job, "rule a \\\nthen cuont", status=1).stderr
    assert "Stopped after 20" in check(job, "nonsense\n" * 99, status=1).stderr


def test_a_long_chain_of_tables(job):
    rules = "".join(f"rule r{n} table {n} then goto {n + 1}\n" for n in range(50_000))
    assert "50,001 rules" in check(job, rules + "rule end table 50000 then miss").stdout


def test_files_that_cannot_be_read(job):
    with open(job.cwd / "huge", "wb") as huge:
        huge.truncate((256 << 20) + 1)
    for name, words in [("huge", "limit of 256 MiB"), ("absent", "No such"), (".", "directory")]:
        assert words in job.fiscope("rules", "check", name, status=1).stderr


def test_wrong_usage(job):
    for arguments in [[], ["chek", "f"], ["check"], ["apply"], ["list", "a", "b"],
                      ["check", "--json", "f"], ["list", "--rank", "x", "."], ["clear", "--add"]]:
        assert "--help" in job.fiscope("rules", *arguments, status=2).stderr


def test_the_manuals_examples_are_valid_and_cover_the_language(job):
    page = (TOP / "man/fiscope-rules.5").read_text()
    examples = [text.replace("\\-", "-").replace("\\e", "\\")
                for text in re.findall(r"^\.EX\n(.*?)^\.EE", page, re.S | re.M)]
    assert len(examples) >= 6
    for example in examples:
        assert not check(job, example).stderr
    for table, row in [("fields", r'FIELD\(\w+, "([^"]+)".*ON_OPS'), ("actions", r'ACTION\(\w+, "(\w+)"')]:
        for name in re.findall(row, (TOP / f"src/rules/{table}.def").read_text()):
            assert re.search(rf"^\.B[IR]? +\"?{re.escape(name)}\b", page, re.M), name
