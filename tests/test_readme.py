"""The README's examples run, and its links and those of the docs lead somewhere."""

import re
import shlex
from importlib import import_module

import pytest

from support import ROOT

README = (ROOT / "README.md").read_text()


@pytest.fixture(autouse=True)
def in_a_copy_of_the_root(tmp_path, monkeypatch):
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)


def run(line):
    program, *arguments = shlex.split(line, comments=True)
    return import_module(f"spinir.cli.{'main' if program == 'spinir' else program}").main(arguments)


@pytest.mark.parametrize("line", re.findall(r"^(?:spinir|spirv2nir) .*examples/.*", README, re.M))
def test_a_command(line):
    assert run(line) == 0


def test_the_python():
    names = {}
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], names)
    assert names["y"][3] == 7


def test_the_finding(capsys, tools_on_path):
    line, output = re.search(r"```console\n\$ (.*?)\n(.*?)```", README, re.S).groups()
    assert (run(line), capsys.readouterr().out) == (1, output)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links(page):
    targets = re.findall(r"\]\((?!\w+:)([\w./-]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
