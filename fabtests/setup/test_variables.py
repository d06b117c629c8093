# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The FI_ variables of a job, and the limits that fi_info gave it."""

import json
import re

import harness
import pytest
from setup.cases import CASES, RANKS, RXM, finding, mock_as, place_of

SLIPS = {"FI_CXI_OVFLOW_BUF_SIZE": "FI_CXI_OFLOW_BUF_SIZE", "FI_RXM_BUFFER_SIZE": "FI_OFI_RXM_BUFFER_SIZE",
         "FI_PROVIDERS": "FI_PROVIDER", "FI_MR_CACHE_MONITER": "FI_MR_CACHE_MONITOR",
         "FI_OFI_PROVIDER": "FI_PROVIDER", "FI_VERB_IFACE": "FI_VERBS_IFACE"}
# Of providers that no build here has, of another program, and of a later psm3.
NO_SLIPS = ["FI_CXI_RX_MATCH_MODE", "FI_OPX_HFI_SELECT", "FI_GNI_NIC_INDEX", "FI_HOME", "FI_PSM3_LOCK_LEVEL",
            "FI_PSM3_SOMETHING_NEW"]


def doctor(job, **variables):
    text = job.fiscope("doctor", PATH="/nowhere", FI_PROVIDER="tcp", **variables).stdout
    return dict(re.findall(r"(?m)^WARN +FI_ variables +libfabric has no (\w+).*\n +fix: +(.*)", text))


@pytest.mark.sanitized
def test_variables_are_recorded_and_keys_are_masked(job):
    job.run(CASES, "healthy", "tcp;ofi_rxm", FI_UNIVERSE_SIZE=17, FI_CXI_DEFAULT_VNI="é\x1b" + "9" * 2000,
            FI_PSM3_UUID="swordfish", FI_CXI_COLL_MCAST_TOKEN="swordfish")
    rows = {row["name"]: row for row in job.report()["settings"]}
    assert rows["FI_UNIVERSE_SIZE"] == {"name": "FI_UNIVERSE_SIZE", "ranks": [0], "defined": True, "value": "17"}
    assert rows["FI_CXI_DEFAULT_VNI"]["value"].startswith("é?99") and not rows["FI_CXI_DEFAULT_VNI"]["defined"]
    assert rows["FI_PSM3_UUID"]["value"] == rows["FI_CXI_COLL_MCAST_TOKEN"]["value"] == "***"
    assert not any(b"swordfish" in path.read_bytes() for path in job.dir.glob("*.fsr"))


@pytest.mark.parametrize("version", [harness.LIBFABRICS[0], harness.LIBFABRICS[-1]])
def test_a_misspelt_name_gets_the_right_one(job, version):
    variables = dict.fromkeys([*SLIPS, *NO_SLIPS, "FI_TCP_GO_FASTER"], "1")
    job.run(CASES, "healthy", RXM, libfabric=version, **variables)
    told = {found["evidence"].partition("=")[0]: found["next_step"] for found in job.report()["findings"]}
    assert "fi_info -e" in told.pop("FI_TCP_GO_FASTER")
    assert told == {typed: f"Did you mean {meant}?" for typed, meant in SLIPS.items()}
    told = doctor(job, libfabric=version, **variables)
    assert "fi_info -e" in told.pop("FI_TCP_GO_FASTER")
    assert told == {typed: f"set {meant} instead" for typed, meant in SLIPS.items()}


def test_no_name_that_a_libfabric_defines_is_unknown(job):
    """Each is tried under the oldest, which lacks many of them."""
    listings = [job.run(harness.need_program("fi_info"), "-e", hook=None, libfabric=version).stdout
                for version in harness.LIBFABRICS]
    names = set(re.findall(r"(?m)^# (FI_\w+):", "".join(listings)))
    known = set(re.findall(r'"(\w+)"', (harness.TOP / "util/system/variable_names.def").read_text()))
    assert len(names) > 150 and names <= known
    # Values for what is absent here can disturb nothing.
    absent = {name for name in known if not re.search(rf"(?m)^# {name}:", listings[0])}
    assert len(absent) > 150 and doctor(job, **dict.fromkeys(absent, "0")) == {}


def test_diff_shows_the_settings_that_changed(job):
    job.run(CASES, "healthy", RXM, FI_SCOPE_DIR="before", FI_UNIVERSE_SIZE=16, FI_OFI_RXM_TX_SIZE=512)
    job.run(CASES, "healthy", RXM, FI_SCOPE_DIR="after", FI_UNIVERSE_SIZE=32, FI_MR_CACHE_MAX_COUNT=9)
    assert json.loads(job.fiscope("diff", "--json", "before", "after").stdout)["settings"] == [
        {"name": "FI_MR_CACHE_MAX_COUNT", "before": None, "after": "9"},
        {"name": "FI_OFI_RXM_TX_SIZE", "before": "512", "after": None},
        {"name": "FI_UNIVERSE_SIZE", "before": "16", "after": "32"}]
    assert re.search(r"FI_OFI_RXM_TX_SIZE +512 +\(unset\)", job.fiscope("diff", "before", "after").stdout)
    assert "Settings" not in job.fiscope("diff", "before", "before").stdout


def start_ranks(job, *assignments):
    mpi = harness.Mpi("mpich")
    program = mpi.compile(RANKS)
    return job.start(*mpi.launcher(1, "rerouted", RXM), program, ":", "-n", 1, "env", *assignments, program)


def test_ranks_whose_rxm_settings_differ(job):
    start_ranks(job, "FI_OFI_RXM_BUFFER_SIZE=32768")
    harness.wait_until(lambda: len(list(job.dir.glob("*.fsr"))) == 2)
    report = harness.wait_until(lambda: "provider-warning" in (seen := job.report()).finding_ids() and seen)
    assert report.finding_ids()[0] == "settings-differ" and report["findings"][0]["ranks"] == [1, 0]
    assert "FI_OFI_RXM_BUFFER_SIZE is 32768 on rank 1 but unset on rank 0" in report["findings"][0]["text"]
    assert "eager_limit mismatch" in finding(report, "provider-warning")["text"]


def test_differences_that_do_not_matter(job):
    job.finish(start_ranks(job, "FI_OFI_RXM_BUFFER_SIZE=0x4000", "FI_OFI_RXM_TX_SIZE=512"))
    assert "settings-differ" not in job.report().finding_ids()


@pytest.mark.sanitized
@pytest.mark.parametrize("posts, is_near", [(500, False), (1000, True), (3000, True)])
def test_a_peak_near_its_limit_has_its_line(job, posts, is_near):
    job.run(CASES, "posts_receives", RXM, posts, FI_OFI_RXM_RX_SIZE=1024)
    report = job.report()
    (limits,) = report["limits"]
    assert (limits["provider"], limits["rx_size"], limits["rx_peak"]) == (RXM, 1024, min(posts + 1, 1024))
    assert report.finding_ids() == ["near-limit"] * is_near
    if is_near:
        found = report["findings"][0]
        assert place_of("fabtests/setup/cases.c", "ret = fi_trecv") in found["evidence"]
        assert "FI_OFI_RXM_RX_SIZE" in found["next_step"] and ("refused" in found["text"]) == (posts > 1024)


def test_a_size_that_the_provider_does_not_enforce_is_no_limit(job):
    job.run(CASES, "posts_receives", "tcp", 3000, libfabric=harness.LIBFABRICS[-1])
    report = job.report()
    assert report["limits"][0]["rx_size"] < report["limits"][0]["rx_peak"] == 3001
    assert report.finding_ids() == []


@pytest.mark.parametrize("name, value, is_off", [
    ("FI_MR_CACHE_MONITOR", "disabled", True), ("FI_MR_CACHE_MAX_COUNT", "0", True),
    ("FI_MR_CACHE_MAX_COUNT", "100", False)])
def test_a_registration_cache_that_is_off(job, name, value, is_off):
    job.run(CASES, "registers_often", "cxi", **mock_as("cxi"), **{name: value})
    report = job.report()
    assert report.finding_ids() == ["repeated-registration"] + ["registration-cache"] * is_off
    assert (f"{name}={value}" in report["findings"][-1]["text"]) == is_off


def test_a_registration_cache_that_hangs(job):
    job.start(CASES, "hangs_registering", "cxi", **mock_as("cxi"), FI_MR_CACHE_MONITOR="userfaultfd")
    harness.wait_until(lambda: list(job.dir.glob("*.fsr")))
    report = harness.wait_until(lambda: "stuck-in-call" in (seen := job.report()).finding_ids() and seen)
    assert "FI_MR_CACHE_MONITOR=memhooks" in finding(report, "registration-cache")["next_step"]
