import sys

import pytest

from proxy.components.skeleton import Skeleton
from proxy.config import Config
from proxy.errors import BadOption
from proxy.yaml_loader import parse_yaml
from tests.support.history import MARKER, History, written
from tests.support.reducing import numbered, source

BODY = source(20)


def reads(path, *texts):
    thread = History()
    for text in texts:
        thread.step(text, tool="Read", arguments={"file_path": path})
    return thread.step("ok")


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", ["import os", "def total(items):"], ["LIMIT = 1"]),
        ("a.go", ["package a", "func Total() {"], ["}"]),
        ("a.js", ["// sums", "const total = () => {"], ["}"]),
        ("a.ts", ["class Cart {", "total(): void {"], ["}}"]),
        ("a.tsx", ["// sums", "function Total() {"], ["}"]),
        ("a.rs", ["// sums", "fn total() {"], ["}"]),
        ("A.java", ["class A {", "void total() {"], ["}}"]),
        ("a.c", ["// sums", "void total(void) {"], ["}"]),
    ],
)
def test_a_superseded_read_keeps_signatures_and_line_numbers(path, before, after):
    text = numbered([*before, *(f"{line};" for line in BODY), *after])
    ((message, skeleton),) = written(Skeleton(), reads(path, text, text)).items()
    *lines, note = skeleton.split("\n")
    assert (message, lines) == (2, [f"1\t{before[0]}", f"2\t{before[1]}", "[lines 3-22 left out]", f"23\t{after[0]}"])
    assert MARKER in note


def test_the_newest_read_of_a_file_stays():
    assert written(Skeleton(), reads("a.py", numbered(["def total():", *BODY]))) == "newest_read_of_path"


def test_fenced_code_loses_its_bodies_and_the_prose_stays():
    thread = History().step("\n".join(["Use this:", "```python", "def total():", *BODY, "```", "Done."])).step("ok")
    assert written(Skeleton(), thread)[2].startswith(
        "Use this:\n```python\ndef total():\n[20 lines left out]\n```\nDone."
    )


def test_text_without_functions_stays():
    assert written(Skeleton(), reads("a.txt", *[numbered(BODY)] * 2)) == "not_a_code_dump"
    assert "dump_not_reducible" in written(Skeleton(), reads("a.py", numbered(BODY), "x"))


def test_without_the_extra_the_configuration_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    with pytest.raises(BadOption, match=r"components\.skeleton.*install context-guru\[skeleton\]"):
        parse_yaml(Config, "pipeline: [skeleton]", "config.yaml")
