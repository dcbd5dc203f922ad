"""Compares the JUnit report of outcomes.py with the names of its tests."""

import sys
from xml.etree import ElementTree

TAGS = {
    "PASSED": [],
    "FAILED": ["failure"],
    "ERROR": ["error"],
    "SKIPPED": ["skipped"],
    "XFAIL": ["skipped"],
}

cases = list(ElementTree.parse(sys.argv[1]).iter("testcase"))
assert cases
for case in cases:
    name = case.attrib["name"]
    outcome = name.rpartition("_")[2]
    assert [child.tag for child in case] == TAGS[outcome], name
    if outcome in ("FAILED", "ERROR"):
        text = case[0].text
        assert ("could not check" if "gap" in name else "fill.cu:7:3: error: out-of") in text, text
        assert ("KeyError: 'its own'" in text) == ("own_failure" in name), text
