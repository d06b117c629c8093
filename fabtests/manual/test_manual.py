# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The manual agrees with the product."""

import re
import subprocess

import pytest
from harness import HOOK_DIR, PREFIX, TOP, need_program

PAGES = sorted((TOP / "man").iterdir())
SETTING = re.compile(r'^SETTING\((\w+),\s*\w+,\s*(?:NULL|"([^"]*)")', re.M)
SETTINGS = {f"FI_{name}": default for path in (TOP / "src").rglob("*.def")
            for name, default in SETTING.findall(path.read_text())}


def plain_text(page):
    text = subprocess.check_output([need_program("mandoc"), "-Tascii", "-Owidth=1000", page], text=True)
    return re.sub(".\b", "", text)


def commands(job):
    return re.findall(r"^  (\w+)", job.fiscope("--help").stdout, re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_is_clean_and_installed(page):
    lint = subprocess.run([need_program("mandoc"), "-Tlint", page], capture_output=True, text=True)
    # These two depend on the machine's other pages and on its date.
    assert [line for line in lint.stdout.splitlines()
            if "referenced manual not found" not in line and "in the future" not in line] == []
    assert (PREFIX / f"share/man/man{page.suffix[1]}" / page.name).exists()
    for name, section in re.findall(r"\b(fiscope[\w-]*)\((\d)\)", plain_text(page)):
        assert (TOP / "man" / f"{name}.{section}").exists()


def test_the_table_fi_info_and_the_manual_agree(job):
    listing = job.run(need_program("fi_info"), "-e", hook=None, FI_PROVIDER_PATH=HOOK_DIR).stdout
    ours = r"FI_(?:SCOPE|PERF|TRACE|STEER|SNIFF)_[A-Z_]+"
    declared = dict(re.findall(rf"^# ({ours}): \w+\n# (.*)", listing, re.M))
    manual = "".join(plain_text(page) for page in PAGES if page.suffix == ".7")
    assert set(declared) == set(re.findall(ours, manual)) == set(SETTINGS) | {"FI_PERF_CNTR"}
    for name, default in SETTINGS.items():
        if default:
            assert declared[name].endswith(f"(default: {default})")
            assert re.search(rf"^ +{name}\b.*?[Dd]efault\W+(is\W+)?{re.escape(default)}\b",
                             manual, re.M | re.S), name


def test_every_command_and_option_is_in_the_manual(job):
    overview = plain_text(TOP / "man/fiscope.1")
    for command in commands(job):
        assert f"fiscope-{command}(1)" in overview
        manual = plain_text(TOP / f"man/fiscope-{command}.1")
        if command == "run":
            manual += plain_text(TOP / "man/fiscope-trace.7")
        for option in re.findall(r"--[a-z][a-z-]*", job.fiscope(command, "--help").stdout):
            assert option in manual, f"{command} {option}"


def test_the_example_of_the_overview_runs(job):
    example = re.search(r"^\.Bd -literal.*?\n(.*?)^\.Ed", (TOP / "man/fiscope.1").read_text(), re.M | re.S)
    job.run("sh", "-ec", example[1], hook=None, PATH=f"{PREFIX}/bin:/usr/bin:/bin")
    assert len(job.report(directory=job.cwd / "job")["ranks"]) == 2
    assert "<svg" in (job.cwd / "job.html").read_text()


def test_links_in_the_docs_lead_somewhere():
    for page in [TOP / "README.md", *(TOP / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_version(job):
    version = re.search(r"AC_INIT\(\[fiscope\], \[(.*?)\]", (TOP / "configure.ac").read_text())[1]
    assert job.fiscope("--version").stdout == f"fiscope {version}\n"


@pytest.mark.parametrize("typed, offered", [
    ("re", ["report"]), ("report --pr", ["--prometheus"]), ("run --hooks st", ["steer"]),
    ("rules cl", ["clear"])])
def test_bash_completion(job, typed, offered):
    script = f""". {PREFIX}/share/bash-completion/completions/fiscope
        COMP_WORDS=({PREFIX}/bin/fiscope {typed}) COMP_CWORD={len(typed.split())}
        _fiscope "${{COMP_WORDS[0]}}" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    assert sorted(set(job.run("bash", "-c", script, hook=None).stdout.split())) == offered
