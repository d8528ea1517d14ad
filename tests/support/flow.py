"""Control-flow graphs as SPIR-V, with a tiny interpreter, and random structured ones.

Two words flow along every edge, through phis, and change places in each block. A block mixes its
number and a value from a dominating block into the first, on which it then branches. So a wrong
path, a wrong phi source or a lost definition each change the word that is stored at the end.
"""

import random

from spinir.spirv.assembler import assemble
from support.modules import DECLARATIONS, header

_MASK = 0xFFFFFFFF
_MULTIPLIER = 0x9E3779B1
_CASES = 8  # a switch looks at the top three bits
_MOST_STEPS = 200
LANES = 16


class Block:
    """`branch` is Branch, BranchConditional, Switch (default first), Return or Unreachable."""

    def __init__(self, name):
        self.name = name
        self.merge = []  # one block for a selection or a switch, two for a loop
        self.branch = "Unreachable"
        self.targets = []
        self.literals = []  # of a switch
        self.borrowed = None  # the dominator whose value it uses

    def end(self, branch, *targets):
        self.branch, self.targets = branch, list(targets)


def parse(text):
    """Blocks as `name [merge [continue]]: targets`, apart by `;`. A case is `literal=target`."""
    rows = [[part.split() for part in row.split(":")] for row in text.split(";")]
    blocks = {names[0]: Block(names[0]) for names, _ in rows}
    for (name, *merge), targets in rows:
        block = blocks[name]
        block.merge = [blocks[each] for each in merge]
        if targets[0] in ("Return", "Unreachable"):
            block.end(targets[0])
            continue
        branch = "Branch" if len(targets) == 1 else "BranchConditional"
        if targets[0] == "Switch":
            branch = targets.pop(0)
            block.literals = [int(target.split("=")[0]) for target in targets[1:]]
        block.end(branch, *[blocks[target.split("=")[-1]] for target in targets])
    return Graph(list(blocks.values()), random.Random(0))


class Graph:
    def __init__(self, blocks, rng):
        self.blocks = blocks
        self.numbers = {block: number for number, block in enumerate(blocks)}
        self.parents = {block: [] for block in blocks}
        for block in blocks:
            for target in dict.fromkeys(block.targets):
                self.parents[target].append(block)
        for block, above in self._dominators().items():
            block.borrowed = above[-1 - rng.randrange(min(3, len(above)))] if above else None

    def _dominators(self):
        """By definition: those without which a block cannot be reached."""
        everything = self._reached(None)
        found = {block: [] for block in self.blocks if block in everything}
        for removed in found:
            for block in everything - self._reached(removed) - {removed}:
                found[block].append(removed)
        return found

    def _reached(self, removed):
        seen, stack = set(), [self.blocks[0]]
        while stack:
            block = stack.pop()
            if block is not removed and block not in seen:
                seen.add(block)
                stack += block.targets
        return seen

    def run(self, start):
        """The word that is stored, or None if the walk does not return soon."""
        block, first, second, values = self.blocks[0], start, 1, {}
        for _ in range(_MOST_STEPS):
            mixed = first + second + self.numbers[block] + values.get(block.borrowed, 0)
            value = values[block] = mixed * _MULTIPLIER & _MASK
            first, second = value, first
            if block.branch == "Switch":
                cases = dict(zip(block.literals, block.targets[1:], strict=True))
                block = cases.get(value >> 29, block.targets[0])
            elif block.targets:
                block = block.targets[0 if value >> 31 else -1]
            else:
                return value if block.branch == "Return" else None
        return None

    def spirv(self, in_struct=False):
        """Each invocation replaces its word of the buffer. `in_struct` packs the phis in one."""
        lines = [
            header(size=LANES, interface="%index"),
            "OpDecorate %index BuiltIn LocalInvocationIndex",
            DECLARATIONS,
            "%pIndex = OpTypePointer Input %uint  %index = OpVariable %pIndex Input",
            f"%Pair = OpTypeStruct %uint %uint  %multiplier = OpConstant %uint {_MULTIPLIER}",
            "%c29 = OpConstant %uint 29",
            *[f"%n{number} = OpConstant %uint {number}" for number in self.numbers.values()],
            "%main = OpFunction %void None %fn",
        ]
        for block in self.blocks:
            lines += [f"%{block.name} = OpLabel", *self._inputs(block, in_struct)]
            lines += [*self._work(block), *self._ending(block)]
        return assemble("\n".join([*lines, "OpFunctionEnd"]))

    def _inputs(self, block, in_struct):
        name, parents = block.name, [parent.name for parent in self.parents[block]]

        def phi(type, suffix):
            return f"OpPhi {type} " + " ".join([f"%{each}_{suffix} %{each}" for each in parents])

        if block is self.blocks[0]:
            yield "%lane = OpLoad %uint %index  %word = OpAccessChain %pWord %buffer %c0 %lane"
            yield f"%{name}_first = OpLoad %uint %word  %{name}_second = OpCopyObject %uint %c1"
        elif not parents:
            yield f"%{name}_first = OpUndef %uint  %{name}_second = OpUndef %uint"
        elif in_struct:
            yield f"%{name}_in = {phi('%Pair', 'out')}"
            yield f"%{name}_first = OpCompositeExtract %uint %{name}_in 0"
            yield f"%{name}_second = OpCompositeExtract %uint %{name}_in 1"
        else:
            yield f"%{name}_first = {phi('%uint', 'value')}"
            yield f"%{name}_second = {phi('%uint', 'first')}"

    def _work(self, block):
        v = f"%{block.name}_"
        borrowed = f"%{block.borrowed.name}_value" if block.borrowed else "%c0"
        yield f"{v}sum = OpIAdd %uint {v}first {v}second"
        yield f"{v}marked = OpIAdd %uint {v}sum %n{self.numbers[block]}"
        yield f"{v}mixed = OpIAdd %uint {v}marked {borrowed}"
        yield f"{v}value = OpIMul %uint {v}mixed %multiplier"
        yield f"{v}out = OpCompositeConstruct %Pair {v}value {v}first"

    def _ending(self, block):
        v, targets = f"%{block.name}_", [f"%{target.name}" for target in block.targets]
        if block.branch == "Return":
            yield f"OpStore %word {v}value"
        elif block.branch == "BranchConditional":
            yield f"{v}test = OpSLessThan %bool {v}value %c0"
            targets.insert(0, f"{v}test")
        elif block.branch == "Switch":
            yield f"{v}test = OpShiftRightLogical %uint {v}value %c29"
            cases = zip(block.literals, targets[1:], strict=True)
            targets = [f"{v}test", targets[0], *[f"{each} {target}" for each, target in cases]]
        if block.merge:
            kind = "Loop" if len(block.merge) == 2 else "Selection"
            yield f"Op{kind}Merge {' '.join([f'%{each.name}' for each in block.merge])} None"
        yield f"Op{block.branch} {' '.join(targets)}"


def random_graph(seed):
    rng = random.Random(seed)
    writer = _Writer(rng)
    last, first = writer.new(), writer.new()
    writer.statements(first, last, [], _Exits([], may_return=True), rng.choice([1, 2, 2, 3]))
    writer.blocks.append(last)
    last.end("Return")
    return Graph(writer.blocks, rng)


class _Exits:
    """Where a block may go from any depth: a loop's merge and continue target, a switch's merge."""

    def __init__(self, loop, switch=(), may_return=False):
        self.loop, self.may_return = loop, may_return
        self.blocks = [*loop, *switch]


class _Writer:
    def __init__(self, rng):
        self.rng = rng
        self.blocks = []
        self.count = 0

    def new(self):
        self.count += 1
        return Block(f"b{self.count}")

    def chance(self, probability):
        return self.rng.random() < probability

    def statements(self, block, end, own, exits, depth):
        """From `block` to `end`. `own` are the blocks that only this level may branch to."""
        leaving = own + exits.blocks
        for _ in range(self.rng.choice([0, 1, 1, 2, 3] if self.blocks else [2, 3])):
            self.blocks.append(block)
            after = self.new()
            if depth and self.chance(0.7):
                construct = self.rng.choice([self.selection, self.loop, self.switch])
                construct(block, after, exits, depth - 1)
            else:
                self.either(block, after, self.rng.choice([after, *leaving, *leaving]))
            block = after
        self.blocks.append(block)
        if exits.may_return and self.chance(0.1):
            block.end("Return" if self.chance(0.9) else "Unreachable")
        elif leaving and self.chance(0.2):
            self.either(block, self.rng.choice([end, *leaving]), self.rng.choice(leaving))
        else:
            block.end("Branch", end)

    def either(self, block, *targets):
        block.end("BranchConditional", *self.rng.sample(targets, 2))

    def selection(self, block, merge, exits, depth):
        block.merge = [merge]
        tail = self.new() if self.chance(0.2) else merge  # where the arms meet
        arms = [self.new() for _ in range(self.rng.choice([0, 1, 1, 2, 2, 2]))]
        others = [self.rng.choice([tail, tail, *arms, *exits.blocks]) for _ in range(2)]
        self.either(block, *(arms + others)[:2])
        for arm in arms:
            self.statements(arm, tail, [merge], exits, depth)
        if tail is not merge:
            self.statements(tail, merge, [merge], exits, depth)

    def loop(self, block, merge, exits, depth):
        header, body, again, latch = self.new(), self.new(), self.new(), self.new()
        block.end("Branch", header)
        self.blocks.append(header)
        if self.chance(0.15):
            header.merge = [merge, header]
            self.either(header, header, merge)
            return
        again = again if self.chance(0.4) else latch
        header.merge = [merge, again]
        if self.chance(0.5):
            header.end("Branch", body)
        else:
            self.either(header, body, self.rng.choice([merge, merge, again]))
        self.statements(body, again, [], _Exits([merge, again], (), exits.may_return), depth)
        if again is not latch:
            self.statements(again, latch, [], _Exits([]), depth)
        self.blocks.append(latch)
        self.either(latch, header, merge if self.chance(0.7) else header)

    def switch(self, block, merge, exits, depth):
        block.merge = [merge]
        cases = [self.new() for _ in range(self.rng.randrange(5))]
        default = self.rng.choice([merge, *cases])
        literals = self.rng.sample(range(_CASES), _CASES)
        listed = [case for case in cases if case is not default or self.chance(0.3)]
        listed = [case for case in listed for _ in range(self.rng.choice([1, 1, 2]))]
        listed += [merge] * self.chance(0.3)
        block.literals = literals[: len(listed)]
        block.end("Switch", default, *listed[:_CASES])
        inner = _Exits(exits.loop, [merge], exits.may_return)
        falls = list(zip(cases, [*cases[1:], merge], strict=False))
        for case, following in self.rng.sample(falls, len(falls)):
            end = following if self.chance(0.5) else merge
            self.statements(case, end, [end], inner, depth)
