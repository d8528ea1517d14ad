"""Puts the cases of an OpSwitch in an order in which a row of ifs can run them."""

from __future__ import annotations

from typing import final

from spinir.frontend import scan
from spinir.frontend.entities import Label
from spinir.frontend.reader import Reader
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr


@final
class Case:
    def __init__(self, target: Label) -> None:
        self.target = target
        self.literals: list[int] = []
        self.is_default = False
        self.falls_to: Case | None = None
        self.is_fallen_into = False


def literals_of(r: Reader, header: Label, bits: int) -> list[tuple[int, Label]]:
    """The literals of the OpSwitch at hand, each with its target."""
    found: list[tuple[int, Label]] = []
    width = header.case_words
    for position in range(3, r.count, width + 1):
        literal = r.word(position) | (r.word(position + 1) << 32 if width == 2 else 0)
        found.append((literal & ((1 << bits) - 1), r.label(position + width)))
    return found


def chains_of(r: Reader, header: Label, bits: int) -> list[list[Case]]:
    """The runs of cases that fall one into the next. The run with the default comes last."""
    cases = {target: Case(target) for target in scan.successors(r, header)}
    cases[r.label(2)].is_default = True
    for literal, target in literals_of(r, header, bits):
        cases[target].literals.append(literal)
    inner = [target for target in cases if not target.is_exit]
    if any(target.predecessors > 1 + int(target.is_loop_header) for target in inner):
        seen: set[Label] = set()
        for target in inner:
            _find_fall_through(r, cases[target], cases, seen)
    chains = [_chain(case) for case in cases.values() if not case.is_fallen_into]
    if sum([len(chain) for chain in chains]) != len(cases):
        r.seek(header.end)
        r.fail("the cases of a switch fall through in a circle")
    return sorted(chains, key=lambda chain: any(case.is_default for case in chain))


def _find_fall_through(r: Reader, case: Case, cases: dict[Label, Case], seen: set[Label]) -> None:
    stack = [case.target]
    while stack:
        for successor in _next_at_this_level(r, stack.pop()):
            if successor.is_exit or successor in seen or successor is case.target:
                continue
            other = cases.get(successor)
            if other is None:
                seen.add(successor)
                stack.append(successor)
            elif case.falls_to is None and not other.is_fallen_into:
                case.falls_to = other
                other.is_fallen_into = True
            elif case.falls_to is not other:
                r.fail("a case can fall through to only one case, and be fallen into by only one")


def _next_at_this_level(r: Reader, label: Label) -> list[Label]:
    """Nothing falls through from inside a nested construct, so the search steps over those."""
    if not label.merge_at:
        return scan.successors(r, label)
    r.seek(label.merge_at)
    return [r.label(1)]


def _chain(first: Case) -> list[Case]:
    chain = [first]
    following = first.falls_to
    while following is not None:
        chain.append(following)
        following = following.falls_to
    return chain


def tests_for(b: Builder, selector: Instr, chain: list[Case]) -> list[Instr | None]:
    """For each case, whether to run it, given that no earlier chain was taken. None is always."""
    tests: list[Instr | None] = []
    test: Instr | None = None
    for case in chain:
        if case.is_default:
            break
        test = _or_equal(b, test, selector, case.literals)
        tests.append(test)
    # From the default on, a case runs unless the selector picks a later one.
    later: Instr | None = None
    rest: list[Instr | None] = []
    for index in range(len(chain) - 1, len(tests) - 1, -1):
        rest.append(None if later is None else b.inot(later))
        if not chain[index].is_default:
            later = _or_equal(b, later, selector, chain[index].literals)
    return tests + rest[::-1]


def _or_equal(b: Builder, test: Instr | None, selector: Instr, literals: list[int]) -> Instr | None:
    for literal in literals:
        equal = b.ieq(selector, b.const(selector.shape, literal))
        test = equal if test is None else b.ior(test, equal)
    return test
