# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""No package has Spack, so its recipe is only read, and compared with configure.ac."""

import ast
import re

from harness import TOP

RECIPE = (TOP / "packaging/spack_repo/fiscope/packages/fiscope/package.py").read_text()
CONFIGURE = (TOP / "configure.ac").read_text()


def test_every_feature_is_a_variant_or_is_left_out():
    (variants,) = [ast.literal_eval(node.value) for node in ast.parse(RECIPE).body
                   if isinstance(node, ast.Assign) and node.targets[0].id == "FEATURES"]
    assert sorted([*variants, *re.findall(r'"--without-(\w+)"', RECIPE)]) == sorted(
        re.findall(r"(?m)^FISCOPE_FEATURE\(\[(\w+)\]", CONFIGURE))


def test_the_version_is_this_one():
    assert set(re.findall(r"\d+\.\d+\.\d+", RECIPE)) == {re.search(r"AC_INIT\(\[fiscope\], \[(.*?)\]", CONFIGURE)[1]}
