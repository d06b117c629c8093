# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Each file of a folder of prov, src/rules or util/doctor uses only files below it.

A source and its header count as one.
"""

import graphlib
import re
import subprocess
from collections import defaultdict

import pytest
from harness import BUILD, TOP, need_program

FOLDERS = sorted({f"prov/{path.parent.name}" for path in TOP.glob("prov/*/*.c")} - {"prov/agent"}) + ["src/rules", "util/doctor"]


def uses_by_include(folder):
    for path in (TOP / folder).glob("*.[ch]"):
        for name in re.findall(rf'#include "{folder}/(\w+)\.h"', path.read_text()):
            yield path.stem, name, f"{name}.h"


def symbols(objects, option):
    listing = subprocess.run([need_program("nm"), "-APg", option, *objects],
                             check=True, capture_output=True, text=True).stdout
    return [(objects[path], symbol) for path, symbol in re.findall(r"^(.*): (\S+)", listing, re.M)]


def uses_by_symbol(folder):
    sources = {path.stem for path in (TOP / folder).glob("*.c")}
    objects = {str(path): name for path in (BUILD / folder).glob("*.o" if "util/" in folder else ".libs/*.o")
               if (name := path.stem.split("-")[-1]) in sources}
    assert objects, "the folder is not built"
    homes = {symbol: name for name, symbol in symbols(objects, "--defined-only")}
    return [(name, homes[symbol], symbol) for name, symbol in symbols(objects, "--undefined-only")
            if symbol in homes]


def assert_no_cycle(edges):
    uses = defaultdict(dict)
    for user, used, what in edges:
        if user != used:
            uses[user][used] = what
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        pytest.fail("; ".join(f"{a} uses {b} ({uses[a][b]})" for a, b in zip(cycle, cycle[1:])))


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_cycle_between_files(folder):
    assert_no_cycle([*uses_by_include(folder), *uses_by_symbol(folder)])


def test_no_cycle_between_folders_of_the_command():
    """util/command and util/system are one library, beneath all the others."""
    assert_no_cycle((path.parent.name.replace("system", "command"), folder.replace("system", "command"), path.name)
                    for path in TOP.glob("util/*/*.[ch]")
                    for folder in re.findall(r'#include "util/(\w+)/', path.read_text()))


@pytest.mark.parametrize("layer, above", [
    ("table", "model|analysis|findings|views|report"), ("model", "table|analysis|findings|views|report"),
    ("analysis", "table|findings|views|report"),
    ("findings", "table|views|report"), ("views", "report")])
def test_a_layer_of_the_command_includes_none_above_it(layer, above):
    sources = list((TOP / "util" / layer).glob("*.[ch]"))
    assert sources
    assert [path.name for path in sources if re.search(f'#include "util/({above})/', path.read_text())] == []
