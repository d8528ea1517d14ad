"""File-based pass tests: many named cases in a `.test` file, each NIR text before and after.

    [case umod-by-eight-becomes-a-mask]
    run: algebraic, dce
    32 %0 = ...
    [out]
    32 %0 = ...

`run:` takes what `--pass` takes. A case with no `[out]` is one that the passes must leave alone.
Both texts are compared as they print, so spacing and numbering are free. `pytest --refresh`
rewrites each `[out]` that differs, and fills in an empty one.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from spinir.errors import InvalidShader
from spinir.nir.text.parser import parse
from spinir.nir.validate import validate
from spinir.passes.registry import parse_passes, run_pass

_CASE = re.compile(
    r"^\[case (?P<name>\S+)\]\n(?:#.*\n)*run: *(?P<passes>.*)\n(?P<before>(?s:.*?))"
    r"(?:^\[out\]\n(?P<after>(?s:.*?)))?\s*(?=^(?:#.*\n)*\[case |\Z)",
    re.MULTILINE,
)
_DEFAULT_LINES = {line for line in str(parse("impl main {}")).splitlines() if line[:1].isalpha()}


@dataclass
class Case:
    path: Path
    name: str
    passes: str
    before: str
    after: str | None

    def __str__(self):
        return f"{self.path.stem}:{self.name}"

    def run(self):
        """The shader after the passes, each of which must keep it valid and report its progress."""
        shader = parse(self.before)
        for name, options in parse_passes(self.passes):
            old = str(shader)
            progress = run_pass(shader, name, **options)
            validate(shader)
            assert progress or str(shader) == old, f"{name} changed the shader, and denied it"
            assert not progress or self.after is not None, f"{name} claims progress"
        return shader

    def check(self, refresh=False):
        text = str(self.run())
        assert str(parse(text)) == text
        if refresh and self.after is not None and not _prints_as(self.after, text):
            self.rewrite(abridged(text))
        else:
            assert abridged(text) == abridged(str(parse(self.after or self.before)))
            assert self.after != "", "[out] is empty: fill it in with --refresh"

    def rewrite(self, after):
        text = self.path.read_text()
        (match,) = [match for match in _CASE.finditer(text) if match["name"] == self.name]
        rest = text[match.end() :]
        self.path.write_text(text[: match.start("after")] + after + "\n" * bool(rest) + rest)


def cases_in(path):
    text = path.read_text()
    cases = [Case(path, *match.groups()) for match in _CASE.finditer(text)]
    names = re.findall(r"^\[case (.*)\]", text, re.MULTILINE)
    assert [case.name for case in cases] == list(dict.fromkeys(names)) == names, f"{path.name}"
    return cases


def _prints_as(source, text):
    try:
        return str(parse(source)) == text
    except InvalidShader:
        return False


def abridged(text):
    """Printed NIR without what the parser supplies itself, if that loses nothing."""
    lines = [re.sub(r" +// (preds|succs|&)[^\"]*$", "", line) for line in text.splitlines()]
    has_phis = any(" = phi" in line for line in lines)
    is_bare = sum(line.startswith("decl_function") for line in lines) == 1
    kept = []
    for line in lines:
        is_frame = line.startswith(("decl_function main", "impl main"))
        if not line or (line in _DEFAULT_LINES and (is_bare or not is_frame)):
            continue
        if has_phis or not line.lstrip().startswith("block b"):
            kept.append(line.replace(" INTERP_MODE_NONE", "").replace(" (access=none)", ""))
    if is_bare and kept[-1] == "}":
        kept.pop()
        start = max([0] + [i + 1 for i, line in enumerate(kept) if not line.startswith(" ")])
        kept[start:] = [line[4:] for line in kept[start:]]
    short = re.sub(r"^( *)\} (else|continue) \{\n(?=\1\}$)", "", "\n".join(kept), flags=re.M) + "\n"
    return short if _prints_as(short, text) else text
