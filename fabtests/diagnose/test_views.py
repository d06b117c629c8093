# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""HTML, Prometheus, top and diff."""

import errno
import fcntl
import html.parser
import json
import os
import random
import re
import select
import shutil
import struct
import subprocess
import termios
import time

from diagnose import forge
import harness
import pytest
from diagnose.diagnosis import MISUSE, await_pending
from diagnose.forge import Record

CHARTS = ["distributions", "sizes", "throughput", "heat-map", "rank-latency", "rank-bytes"]
HOSTILE = "</title><img src=x onerror=a()>\"'\\&{},\x1b[2J\n=1\udcff"
TAMED = "</title><img src=x onerror=a()>\"'\\&{},?[2J?=1?"
# Chromium writes this into the page: what sticks out of its chart or covers another label.
MEASURE = """<script>
const faults = [];
for (const svg of document.querySelectorAll("svg")) {
  const frame = svg.getBoundingClientRect(), labels = [...svg.querySelectorAll("text")];
  const boxes = labels.map(label => label.getBoundingClientRect());
  boxes.forEach((a, i) => {
    if (a.left < frame.left - 1 || a.right > frame.right + 1 || Math.min(a.height, a.width) < 4 ||
        boxes.some((b, j) => j < i && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))
      faults.push(labels[i].textContent);
  });
}
if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
document.body.dataset.faults = JSON.stringify(faults);
</script>"""


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def render(job, source):
    """The page as Chromium sees it, after measuring it; the report itself forbids scripts."""
    path = job.cwd / "report.html"
    path.write_text(source.replace("default-src 'none'", "script-src 'unsafe-inline'") + MEASURE)
    page = Page(job.run(
        harness.need_program("chromium"), "--headless", "--disable-gpu", "--disable-quic",
        "--no-first-run", "--disable-background-networking", "--disable-component-update",
        "--disable-sync", f"--user-data-dir={job.cwd}/profile", "--window-size=1280,900",
        *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom", path.as_uri(), hook=None).stdout)
    assert json.loads(page.all("body")[0]["data-faults"]) == []
    return page


def promtool(metrics):
    result = subprocess.run([harness.need_program("promtool"), "check", "metrics"], input=metrics,
                            capture_output=True, text=True, timeout=harness.TIMEOUT)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    samples = [line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#")]
    assert len(dict(samples)) == len(samples)
    return {re.sub(r'job_id="(\\.|[^"])*",?', "", name): float(value) for name, value in samples}


@pytest.mark.parametrize("ranks, tiles", [(2, 2), (10000, None)])
def test_the_page_is_readable_at_any_scale(job, ranks, tiles):
    forge.large_job(job.dir, ranks, peers=1 if ranks == 2 else 10)
    source = job.fiscope("report", "--html", job.dir).stdout
    shutil.rmtree(job.dir)
    assert len(source) < 1 << 20 and not re.search(r"<script|\bsrc=|href=|url\(|@import", source)
    page = render(job, source)
    assert [figure["id"] for figure in page.all("figure")] == CHARTS and len(page.all("svg")) == 6
    if tiles:
        assert sum(path.get("class") == "tile" for path in page.all("path")) == tiles
        assert "rank 1 to rank 0: 12.5 KiB in 200 transfers" in page.text
    else:
        assert "Each tile sums 157 by 157 ranks" in page.text


@pytest.fixture
def hostile(job):
    for rank in (0, 1):
        (Record(rank, 2, host=HOSTILE, command=HOSTILE, job=TAMED, exited=False).transfers(1 - rank)
         .latencies(2000).errors(1 - rank, errno.EIO, 1, TAMED).pending(1 - rank).rule(TAMED, 5)
         .port_counter(TAMED, 0, 9).save(job.dir))
    return job


def test_names_stay_text_in_the_page(hostile):
    page = render(hostile, hostile.fiscope("report", "--html", hostile.dir).stdout)
    assert not page.all("img") and page.text.count(TAMED) >= 6
    assert "Traffic was altered" in page.text and "Flow rules" in page.text


def test_names_stay_text_in_labels(hostile):
    samples = promtool(hostile.fiscope("report", "--prometheus", hostile.dir).stdout)
    escaped = TAMED.replace("\\", "\\\\").replace('"', '\\"')
    assert samples[f'fiscope_rule_hits_total{{rule="{escaped}"}}'] == 10
    assert samples["fiscope_traffic_altered{}"] == samples['fiscope_findings{id="wait-cycle"}'] == 1


@pytest.mark.sanitized
def test_names_stay_text_in_json_csv_and_the_terminal(hostile):
    report = hostile.report()
    assert report["ranks"][0]["host"] == report["ranks"][0]["command"] == report["rules"][0]["name"] == TAMED
    assert "img" not in hostile.fiscope("report", "--csv", hostile.dir).stdout
    for command in (["report", "--detail"], ["pending", "--all"], ["top"]):
        text = hostile.fiscope(*command, hostile.dir).stdout
        assert TAMED in text and text.replace("\n", "").isprintable()


@pytest.mark.sanitized
def test_no_view_trips_over_scrambled_numbers(hostile):
    generator = random.Random(5)
    path = hostile.dir / "0.fsr"
    whole = path.read_bytes()
    for _ in range(15):
        data = bytearray(whole)
        for at in generator.sample([*range(32, 120, 8), *(at for at in range(4096, len(data), 8) if at % 64 > 8)], 30):
            data[at:at + 8] = struct.pack("Q", generator.choice([0, 1, 2**31 - 1, 2**63, 2**64 - 1]))
        path.write_bytes(data)
        assert hostile.report("--detail")["ranks"]
        for command in (["report", "--html"], ["report", "--prometheus"], ["pending"], ["diff", hostile.dir]):
            assert hostile.fiscope(*command, hostile.dir, timeout=30).stdout


def test_prometheus_agrees_with_the_traffic(job):
    job.traffic("shm", 100, 64, FI_PERF_SAMPLE=1)
    samples = promtool(job.fiscope("report", "--prometheus", job.dir).stdout)
    assert samples['fiscope_operations_total{op="fi_tsend"}'] == 100
    assert samples['fiscope_bytes_total{op="fi_trecv"}'] == 6400
    assert samples['fiscope_processes{state="exited"}'] == 1
    buckets = [value for name, value in samples.items()
               if name.startswith('fiscope_completion_seconds_bucket{op="fi_tsend"')]
    assert buckets == sorted(buckets) and buckets[-2:] == [100, 100]


def top_rows(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines() if re.match(r" +\d+  ", line)]


@pytest.mark.sanitized
def test_top_shows_each_interval_alone(job):
    def publish(seconds, *batches, exited=False):
        record = Record(0, 1, exited=exited, seconds=seconds, published_every=3600, epoch=epoch)
        for count, ns in batches:
            record.transfers(0, count, 1024).latencies(ns, count, 1024)
        record.pending(None).save(job.cwd)
        os.rename(job.cwd / "0.fsr", job.dir / "0.fsr")

    epoch = int(time.time())
    job.dir.mkdir()
    publish(10, (5000, 2000))
    top = job.start(harness.FISCOPE, "top", "-d", "0.05", job.dir, hook=None)
    while not (first := top_rows(line := top.stdout.readline())):
        assert line
    publish(12, (5000, 2000), (100, 50), exited=True)
    assert first[0][:9] == ["0", "n0", "running", "500", "500 KiB", "2.01 us", "2.01 us", "1", "9 s"]
    assert top_rows(job.finish(top).stdout)[-1][2:7] == ["exited", "50", "50 KiB", "50 ns", "50 ns"]


class Terminal:
    def __init__(self, job, *arguments, program=harness.FISCOPE):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
        self.process = subprocess.Popen([program, *arguments], stdin=slave, stdout=slave, stderr=slave,
                                        env=job.env(None, TERM="xterm"), start_new_session=True)
        job.started.append(self.process)
        os.close(slave)

    def expect(self, pattern):
        seen = b""
        while not re.search(pattern, seen, re.DOTALL):
            assert select.select([self.master], [], [], 60)[0], seen
            seen += os.read(self.master, 65536)


def test_top_on_a_terminal_follows_a_live_job(job):
    # As if a killed process had had the same pid.
    writer = job.start("sh", "-c", 'echo > "/dev/shm/$$:$(id -u):0" && exec "$@"', "sh",
                       MISUSE, "shm", "churn", stdin=subprocess.PIPE)
    await_pending(job, lambda state: state["ranks"][0]["latest"])
    terminal = Terminal(job, "top", "-d", "0.2", job.dir)
    terminal.expect(rb"\x1b\[\?1049h.*tx/s.*p99.*running +[1-9].*by rank")
    os.write(terminal.master, b"s")
    terminal.expect(rb"bytes")
    job.finish(writer)
    terminal.expect(rb"exited")
    os.write(terminal.master, b"q")
    terminal.expect(rb"\x1b\[\?1049l")
    assert terminal.process.wait(30) == 0


def test_a_long_merge_shows_a_bar_on_a_terminal(job):
    record = Record(0, 1)
    for peer in range(400):
        record.transfers(peer)
    record.save(job.dir)
    for number in range(1, 3000):
        os.link(job.dir / "0.fsr", job.dir / f"{number}.fsr")
    terminal = Terminal(job, "report", job.dir)
    terminal.expect(rb"\rMerging records \[[# ]{30}\] +\d+%.*\r\x1b\[K.*3,000 processes")
    assert job.fiscope("report", job.dir).stderr == ""


def run_with(directory, *batches, errors=0):
    record = Record(0, 1)
    for count, size, ns in batches:
        record.transfers(0, count, size, errors=errors).latencies(ns, count, size)
    (record.errors(0, errno.EIO, errors) if errors else record).save(directory)
    return directory


@pytest.mark.sanitized
@pytest.mark.parametrize("after, errors, options, regressed", [
    ([(100, 64, 1300), (50, 4096, 9000)], 0, [], [("completion-p50", 64)]),
    ([(100, 64, 1100), (50, 4096, 4000)], 0, [], []),
    ([(20, 64, 1000), (900, 4096, 9000)], 0, [], []),  # only the mix of sizes changed
    ([(100, 64, 1000), (5, 4096, 90000)], 0, [], []),  # too few to tell
    ([(100, 64, 1000)], 2, [], [("errors", None)]),
    ([(100, 64, 1300)], 0, ["--metric", "errors"], []),
])
def test_diff_fails_on_a_regression(job, after, errors, options, regressed):
    runs = (run_with(job.cwd / "a", (100, 64, 1000), (50, 4096, 9000)),
            run_with(job.cwd / "b", *after, errors=errors))
    gate = ["diff", "--threshold", "20%", *options, *runs]
    diff = json.loads(job.fiscope(*gate, "--json", status=len(regressed)).stdout)
    assert [(c["metric"], c["max_len"]) for c in diff["changes"] if c["regression"]] == regressed
    assert [finding["id"] for finding in diff["new_findings"]] == ["error-completion"] * bool(errors)
    assert job.fiscope(*gate, status=len(regressed)).stdout.count("REGRESSION") == len(regressed)
    assert "Changes" in job.fiscope("diff", *runs).stdout


def test_a_gate_with_nothing_to_judge_fails(job):
    runs = run_with(job.cwd / "a", (100, 64, 1000)), run_with(job.cwd / "b", (100, 4096, 1000))
    assert "no operation and size in common" in job.fiscope("diff", "--threshold", "5", *runs, status=1).stderr


def test_diff_of_real_runs(job):
    for name, count in (("a", 100), ("b", 150)):
        job.traffic("shm", count, 64, FI_SCOPE_DIR=job.cwd / name)
    assert re.search(r"fi_tsend +count +100 +150 +\+50.0%", job.fiscope("diff", "--detail", "a", "b").stdout)
    assert "No change" in job.fiscope("diff", "--threshold", "0", "a", "a").stdout
