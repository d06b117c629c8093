# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What a release promises to every later one: its records, its JSON and its symbols."""

import gzip
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PREFIX, TOP

# One folder or more for each released version of the format. What is in them is never edited.
VERSIONS = sorted(path.parent for path in Path(__file__).parent.glob("*/report.json"))
LIBRARIES = {
    "lib/libfiscope.so": "prov/core/libfiscope.map",
    "lib/libfiscope-nic.so": "src/nic/libfiscope-nic.map",
    **{f"lib/{pattern % hook}": "prov/hook.map" for hook in ("perf", "trace", "steer", "sniff")
       for pattern in ("libfabric/lib%s-fi.so", "fiscope/%s.so")},
}


def records_of(version):
    return {path.stem: gzip.decompress(path.read_bytes()) for path in sorted(version.glob("*.fs[rn].gz"))}


def assert_holds(old, new, path):
    """Later releases may add keys, and nothing else."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{path}.{key} is gone"
            assert_holds(old[key], new[key], f"{path}.{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), path
        for index, pair in enumerate(zip(old, new)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        assert old == new, path


def correct(report):
    """Release 1 counted probes that found nothing as errors."""
    report["errors"] = [error for error in report["errors"] if error["name"] != "FI_ENOMSG"]
    for link in report["links"]:
        link["errors"] -= link["errors_by_code"].pop("FI_ENOMSG", 0)
    for op in report["ops"]:
        for stats in [op, *op["sizes"]] if op["op"] == "fi_trecvmsg" else []:
            stats["empty"], stats["errors"] = stats["errors"], 0


def test_there_is_a_fixture_of_the_present_version():
    version = re.search(r"#define RECORD_VERSION (\d+)", (TOP / "src/record/transfers.h").read_text())
    assert version[1] in [path.name for path in VERSIONS]


@pytest.mark.sanitized
@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_released_records_are_read_whole(job, version):
    job.dir.mkdir()
    for name, data in records_of(version).items():
        (job.dir / name).write_bytes(data)
    for names in version.glob("symbols.tsv"):
        shutil.copy(names, job.dir)
    then, now = json.loads((version / "report.json").read_text()), job.report("--detail")
    # Findings may be reworded, and new ones made.
    assert {found["id"] for found in then.pop("findings")} <= {found["id"] for found in now["findings"] + now.starved}
    if version.name == "1":
        correct(then)
    assert_holds(then, now, "report")


@pytest.mark.sanitized
def test_mangled_records_are_read_or_refused(job):
    """A seeded property test: whatever words of a record are changed, no view crashes or hangs."""
    rng = random.Random(1)
    originals = list(records_of([v for v in VERSIONS if any(v.glob("*.fsr.gz"))][-1]).values())
    job.dir.mkdir()
    for number in range(200):
        data = bytearray(rng.choice(originals))
        used = [at for at in range(0, len(data) - 8, 4) if any(data[at:at + 4])]
        for at in rng.sample(used, rng.choice([1, 3, 20])):
            data[at:at + 4] = rng.choice([b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", rng.randbytes(4)])
        (job.dir / f"{number}.fsr").write_bytes(data)
    report = job.report("--detail")
    skipped = job.fiscope("report", job.dir).stderr.count("skipping")
    assert 0 < skipped < 200 and len(report["ranks"]) == 200 - skipped
    for view in (["report", "--html"], ["report", "--csv"], ["report", "--prometheus"], ["pending"]):
        assert job.fiscope(*view, job.dir).stdout


@pytest.mark.parametrize("library, export_map", LIBRARIES.items())
def test_exported_symbols_are_those_of_the_map(library, export_map):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", PREFIX / library], text=True)
    exported = {line.split()[2].split("@")[0] for line in listing.splitlines() if " A " not in line}
    assert exported == set(re.findall(r"\b(fi\w+);", (TOP / export_map).read_text()))


@pytest.mark.parametrize("library", ["lib/libfiscope.so", "lib/fiscope/perf.so"] + [
    name for name in LIBRARIES if name.endswith("-fi.so")])
def test_perf_and_the_loaders_need_only_libfabric_and_libc(library):
    dynamic = subprocess.check_output(["readelf", "-d", "--dyn-syms", "-W", PREFIX / library], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(\w+)", dynamic))
    assert needed <= {"libfabric", "libfiscope", "libc", "libm", "ld"}
    assert set(re.findall(r"@(FABRIC_[\d.]+)", dynamic)) <= {"FABRIC_1.0"}
