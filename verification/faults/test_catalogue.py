"""The catalogue keeps up with the library, so that the study can be run at any time."""

import ast

from verification.faults.catalogue import FAULTS
from verification.faults.study import ROOT


def test_every_fault_can_be_planted_and_names_tests_that_exist():
    for fault in FAULTS:
        ast.parse(fault.planted())
        file, _, test = fault.tests.partition("::")
        assert f"def {test.partition('[')[0]}" in (ROOT / file).read_text(encoding="utf-8"), fault
