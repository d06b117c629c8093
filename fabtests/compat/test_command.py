# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Release 1's flags, statuses, variables and outputs. Later releases may add to them, and no more.

Each folder in jobs/ is a job directory that release 1 recorded, and answers/ has what release 1
printed of it. Neither is ever edited.
"""

import csv
import gzip
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import HOOK_DIR, need_program, program, wait_until
from nic.machine import Machine

HERE = Path(__file__).parent
# Sentences may be reworded, and findings added.
PROSE = {"text", "clocks"}
VIEWS = {"report.json": "report --json --detail", "pending.json": "pending --json --all",
         "report.csv": "report --csv", "report.prom": "report --prometheus"}
ANSWERS = {
    **{f"{name}.{view}": f"{words} {name}" for name in ("killed", "hung", "rules", "verbs")
       for view, words in VIEWS.items()},
    "filtered.report.json": "report --json --detail --rank 0 --op tsenddata,fi_trecv --peer 1 traced",
    "diff.json": "diff --json rules killed",
    "timeline.json": "timeline traced",
    "nics.json": "nics --json --sysfs sys",
}


@pytest.fixture
def fiscope(job):
    """Runs a command line where the jobs, a machine's /sys and a file of rules are."""
    for packed in (HERE / "jobs").rglob("*.gz"):
        path = job.cwd / packed.relative_to(HERE / "jobs").with_suffix("")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.decompress(packed.read_bytes()))
    Machine(job.cwd / "sys").add("mlx5_0", netdev="ib0", numa=1).add("mlx5_1", state="down", link="eth")
    (job.cwd / "good").write_text("rule all match op=tsend then count\n")
    (job.cwd / "bad").write_text("rule all then\n")
    (job.cwd / "empty").mkdir()
    return lambda line, status=0: job.fiscope(*shlex.split(line), status=status)


def read(name, text):
    """Any output as dicts and lists."""
    if name.endswith(".csv"):
        columns, *rows = csv.reader(text.splitlines())
        return {"columns": dict(enumerate(columns)), "rows": [dict(enumerate(row)) for row in rows]}
    if name.endswith(".prom"):
        samples = re.findall(r"^(\w+)\{(.*)\} (\S+)$", text, re.M)
        return dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.M)) | {"samples": [
            {"metric": metric, "value": float(value), **dict(re.findall(r'(\w+)="(.*?)"', labels))}
            for metric, labels, value in samples]}
    return json.loads(text)


def uncount_cancelled_receive(answer):
    """The job with rules cancelled one fi_trecv, and none of its receives failed."""
    if "samples" in answer:
        answer["samples"] = [sample for sample in answer["samples"]
                             if (sample["metric"], sample.get("op")) != ("fiscope_errors_total", "fi_trecv")]
    for row in answer.get("rows", []):
        if row[0] == "fi_trecv":
            row[list(answer["columns"].values()).index("errors")] = "0"
    if "ops" in answer:
        answer["errors"] = [error for error in answer["errors"] if error["name"] != "FI_ECANCELED"]
        (op,) = [op for op in answer["ops"] if op["op"] == "fi_trecv"]
        links = [link for link in answer["links"] if link["op"] == "fi_trecv"]
        for row in [op, *op["sizes"], *links]:
            row["errors"] = 0
            row.pop("error", None)
            row.get("errors_by_code", {}).pop("FI_ECANCELED", None)
        for row in [*answer["ranks"], *answer["peers"]]:
            row.pop("errors", None)


def corrected(name, answer):
    """Release 1's answer, with what has since been changed on purpose."""
    if name.startswith("rules.report"):
        uncount_cancelled_receive(answer)
    for sample in answer["samples"] if "samples" in answer else []:
        if "command" in sample:
            sample["command"] = Path(sample["command"].split()[0]).name
    for event in answer["traceEvents"] if "traceEvents" in answer else []:
        # An arrow's head is 1 ns earlier, so that viewers nest the arrival that it points to.
        if event["ph"] == "f":
            event["ts"] = pytest.approx(event["ts"], abs=0.0015)
    return answer


def lost(old, new, path=""):
    """The first thing in old that new lacks or has changed, or None."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                return f"{path}.{key} is gone"
            if key not in PROSE and (loss := lost(value, new[key], f"{path}.{key}")):
                return loss
    elif isinstance(old, list) and isinstance(new, list):
        if not path.endswith((".findings", "_findings", ".samples", ".traceEvents")) and len(old) != len(new):
            return f"{path} had {len(old)} entries and has {len(new)}"
        for index, entry in enumerate(old):
            if len(old) == len(new) and not lost(entry, new[index]):
                continue
            if all(lost(entry, candidate) for candidate in new):
                near = lost(entry, new[index]) if index < len(new) else ""
                return f"{path} has nothing like {entry}; at its place, {near}"
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        return f"{path} was {old!r} and is {new!r}"
    return None


@pytest.mark.sanitized
@pytest.mark.parametrize("name", ANSWERS)
def test_outputs_keep_their_keys_and_values(fiscope, name):
    then = gzip.decompress((HERE / "answers" / f"{name}.gz").read_bytes()).decode()
    result = fiscope(ANSWERS[name])
    assert lost(corrected(name, read(name, then)), read(name, result.stdout)) is None
    assert "skipping" not in result.stderr


FILTERS = "--rank 0,4-7 --op tsend,fi_trecv --peer 1"
STATUSES = {
    0: f"""--help
        --version
        report hung
        report --html --detail {FILTERS} hung
        pending hung
        pending --all {FILTERS} hung
        top -n 1 -d 0.1 --sort bytes hung
        top --plain --count 1 --interval 0.1 --sort latency {FILTERS} hung
        top -n 1 -d 0.1 --sort age killed
        top -n 1 -d 0.1 --sort rank killed
        diff --threshold 20 --metric call-p50,call-p99,completion-p50,completion-p99,errors killed killed
        diff {FILTERS} hung hung
        timeline --from 20ms --to 100.5s --rank 0,4-7 traced
        rules check good good
        rules apply --dry-run good
        nics --sysfs sys 'name=mlx5_.*,netdev=ib.,port=1,state=active,link=ib,speed>=100,numa=1,nth=0'
        nics --sysfs sys speed=100,link=eth,state=down,nth_device=0
        run -o new --no-report --hooks steer,sniff --rules good -- true
        run --output newer true
        run --nic numa=local --trace-buffer 1m --trace-relay net://127.0.0.1 --trace-snapshot --help
        doctor --help""",
    1: """report empty
        pending empty
        top -n 1 empty
        diff hung empty
        diff --threshold 20 --metric errors killed rules
        timeline empty
        timeline --rank 9 traced
        rules check bad
        rules list hung
        nics --sysfs sys port=9
        run --rules bad true
        capture -d nosuch -p 1 -w out -c 1 -s 128 -B 1M --direction tx --qp 0x11:18 --backend pcap
        capture --device nosuch --port 1 --output - --count 1 --snaplen 128 --buffer 1M --direction rx
        capture -d nosuch --duration 500ms --size 100M --direction both --backend verbs --qp 17""",
    2: "\n".join(["nosuch", "report", "diff hung", "rules", "run", "nics --sysfs sys colour=red", *(
        f"{command} --nosuch" for command in "capture diff doctor nics pending report rules run timeline top".split())]),
    7: "run -o new sh -c 'exit 7'",
    126: "run -o new ./good",
    127: "run -o new ./nosuch",
    128 + 9: "run -o new sh -c 'kill -9 $$'",
}


@pytest.mark.parametrize("status", STATUSES)
def test_flags_and_exit_statuses(fiscope, status):
    for line in STATUSES[status].splitlines():
        fiscope(line, status)


def test_rules_on_a_running_job(job, fiscope):
    process = job.start(program("steer/chatter"), "shm", hook="perf;steer", stdin=subprocess.PIPE,
                        SLURM_PROCID=0)
    assert process.stdout.readline() == "ready\n"
    fiscope("rules apply --add --rank 0 --timeout 60 good records")
    (listed,) = wait_until(lambda: [
        rule for rule in json.loads(fiscope("rules list --json records").stdout) if rule["hits"]])
    assert not lost({"name": "all", "backend": "ops", "processes": 1, "unhonoured": 0, "text": ""}, listed)
    assert listed["bytes"]
    fiscope("rules clear records all")
    fiscope("rules clear records")
    job.finish(process)


# Each variable with the values at its limits, and its words.
VARIABLES = {
    "FI_SCOPE_DIR": ["elsewhere"], "FI_SCOPE_LOCAL_DIR": ["."], "FI_SCOPE_CLOCK": ["auto", "monotonic"],
    "FI_SCOPE_INFLIGHT": [128, "16m", "64k"],
    "FI_PERF_SAMPLE": [1, 1000000, "auto"], "FI_PERF_INNER": [0, 1, "yes"], "FI_PERF_SUMMARY": [0, "no", "off"],
    "FI_PERF_PUBLISH": ["auto", "always", "never"], "FI_PERF_INTERVAL": [1, 3600], "FI_PERF_LIMIT": ["256m", "4g"],
    "FI_TRACE_POLLS": [0, 1], "FI_TRACE_MARK": [0, 2**32 - 1],
    "FI_STEER_RULES": ["good"], "FI_STEER_CONTROL": [0, 1], "FI_STEER_HELD": [128, "16m"],
    "FI_SNIFF_DIRECTION": ["both", "tx", "rx"], "FI_SNIFF_FILTER": ["op=tsend,trecv len>1"],
    "FI_SNIFF_SNAPLEN": [0, "128k"], "FI_SNIFF_LIMIT": ["16k", 2**50], "FI_SNIFF_FILES": [1, 10000],
    "FI_SNIFF_BUFFER": ["16k", "1g", "8m"],
}


def test_variables_are_declared(job):
    listing = job.run(need_program("fi_info"), "-e", hook=None, FI_PROVIDER_PATH=HOOK_DIR).stdout
    assert {*VARIABLES, "FI_PERF_CNTR"} <= set(re.findall(r"^# (\w+):", listing, re.M))


@pytest.mark.parametrize("turn", range(3))
def test_variables_take_their_values_without_complaint(job, fiscope, turn):
    chosen = {name: values[turn % len(values)] for name, values in VARIABLES.items()}
    assert job.traffic(hook="perf;trace;steer;sniff", **chosen).stderr == ""
    report = job.report(directory=job.cwd / "elsewhere")
    assert report.op("fi_tsend")["count"] == report["rules"][0]["hits"] == 10
    assert any(job.cwd.glob("elsewhere/*.pcapng"))
