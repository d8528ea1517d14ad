"""Generated graphs of gotos, interpreted as they are and run as the NIR that they become."""

import random

import numpy as np
import pytest

import spinir
from spinir.frontend.flowgraph import FlowGraph, Vertex
from spinir.nir import cfg, ir, op
from support import sample, spirv_val
from support.kernels import run_kernel
from support.terse import terse

WORD = 2**32
LANES = 12
STEPS = 60


def reached(graph, without=None):
    found, pending = set(), [0]
    while pending:
        block = pending.pop()
        if block not in found and block != without:
            found.add(block)
            pending += graph[block]
    return found


def dominators_of(graph):
    """By the definition: a block dominates those that cannot be reached without it."""
    live = reached(graph)
    lost = {block: live - reached(graph, block) for block in live}
    return {block: [other for other in live if block in lost[other]] for block in live}


def random_graph(rng):
    """The successors of each block. Some graphs are tangles, and some nearly run straight."""
    count, wildness = rng.randint(2, 22), rng.choice([0.1, 0.3, 1.0])

    def target(block):
        near = min(block + rng.randint(1, 3), count - 1)
        return rng.randrange(1, count) if rng.random() < wildness else near

    ways = [rng.choice([1, 1, 2, 2, 2, 2, 2, 3, 5, int(block == 0)]) for block in range(count - 1)]
    return [[target(block) for _ in range(ways[block])] for block in range(count - 1)] + [[]]


class Program:
    """Each block hashes its number, two phis that swap, and a value of a block that dominates it.

    The hash picks the branch. A block with a way back counts down, and leaves when that reaches 0.
    """

    def __init__(self, graph, helpers=None):
        self.graph = graph
        self.helpers = helpers or {}

    def counts(self, block):
        return any(target <= block for target in self.graph[block])

    def result(self, seed):
        block, hash, a, b, fuel, hashes = 0, seed, 1, 2, STEPS, {}
        while True:
            helper = hashes[self.helpers[block]] if block in self.helpers else 0
            hash = hashes[block] = ((hash ^ a) * 2654435761 + helper + block) % WORD
            targets, fuel = self.graph[block], fuel - self.counts(block)
            if not targets or (self.counts(block) and fuel == 0):
                return hash
            block, a, b = targets[(hash >> 20) % len(targets)], b, (a + hash) % WORD

    def block_text(self, n, sources):
        lines = [f"%block{n} = OpLabel"]
        for phi, source in (("hash", "new"), ("a", "b"), ("b", "sum"), ("fuel", "left")):
            pairs = " ".join(f"%{source}{each} %branch{each}" for each in sources)
            lines += [f"%{phi}{n} = OpPhi %u32 {pairs}"] if n else []
        helper = f"%new{self.helpers[n]}" if n in self.helpers else "%u32_0"
        targets = [f"%block{target}" for target in self.graph[n]]
        lines.append(
            f"""%mixed{n} = OpBitwiseXor %u32 %hash{n} %a{n}
            %spread{n} = OpIMul %u32 %mixed{n} %u32_2654435761
            %helped{n} = OpIAdd %u32 %spread{n} {helper}
            %new{n} = OpIAdd %u32 %helped{n} %u32_{n}
            %sum{n} = OpIAdd %u32 %a{n} %new{n}
            %left{n} = OpISub %u32 %fuel{n} %u32_{int(self.counts(n))}
            %high{n} = OpShiftRightLogical %u32 %new{n} %u32_20
            %way{n} = OpUMod %u32 %high{n} %u32_{len(targets) or 1}
            %first{n} = OpIEqual %bool %way{n} %u32_0"""
        )
        leave = f"OpStore %own %new{n} OpReturn"
        if self.counts(n):
            lines.append(f"%empty{n} = OpIEqual %bool %left{n} %u32_0")
            lines.append(f"OpBranchConditional %empty{n} %leave{n} %branch{n}")
            lines.append(f"%leave{n} = OpLabel {leave} %branch{n} = OpLabel")
        if len(targets) > 2:
            cases = " ".join(f"{way} {target}" for way, target in enumerate(targets) if way)
            lines.append(f"OpSwitch %way{n} {targets[0]} {cases}")
        elif len(targets) == 2:
            lines.append(f"OpBranchConditional %first{n} {' '.join(targets)}")
        else:
            lines.append(f"OpBranch {targets[0]}" if targets else leave)
        return "\n".join(lines)

    def module(self):
        """The blocks stand in an order of search, which puts each after those that dominate it."""
        order, sources = [0], {0: []}
        for block in order:
            for target in dict.fromkeys(self.graph[block]):
                order += [target] * (target not in sources)
                sources.setdefault(target, []).append(block)
        blocks = "\n".join(self.block_text(block, sources[block]) for block in order)
        plain = {str(block) for block in order if not self.counts(block)}
        head, *tails = blocks.split("%branch")
        for index, tail in enumerate(tails):
            tails[index] = ("%block" if tail.split(maxsplit=1)[0] in plain else "%branch") + tail
        text = f"""OpDecorate %id BuiltIn GlobalInvocationId
            %id = OpVariable %Input_v3u64 Input
            main:
            %ids = OpLoad %v3u64 %id
            %lane = OpCompositeExtract %u64 %ids 0
            %own = OpPtrAccessChain %CrossWorkgroup_u32 %words %lane
            %hash0 = OpLoad %u32 %own
            %a0 = OpCopyObject %u32 %u32_1
            %b0 = OpCopyObject %u32 %u32_2
            %fuel0 = OpCopyObject %u32 %u32_{STEPS}
            OpBranch %block0
            {head}{"".join(tails)}
            OpFunctionEnd"""
        return terse(text, "", "Kernel", "spv1.2", [("%words", "%CrossWorkgroup_u32")])

    def check(self, shader):
        spinir.validate(shader)
        words = np.arange(LANES, dtype=np.uint32) * np.uint32(0x1234567)
        expected = [self.result(int(seed)) for seed in words]
        run_kernel(shader, [words], LANES)
        assert words.tolist() == expected


def random_program(seed):
    rng = random.Random(seed)
    graph = random_graph(rng)
    above = {block: set(found) - {block} for block, found in dominators_of(graph).items()}
    return Program(graph, {block: rng.choice(sorted(above[block])) for block in above if block})


@pytest.mark.parametrize("seed", sample(range(2000), 80))
def test_generated_programs_give_the_same_before_and_after(seed):
    program = random_program(seed)
    shader = spinir.load(program.module())
    program.check(shader)
    hashings = [instr for instr in cfg.instructions(shader.main) if instr.op is op.imul]
    assert len(hashings) == len(reached(program.graph)), "a block was copied or lost"
    spinir.optimize(shader)
    program.check(shader)


@pytest.mark.parametrize("seed", range(4))
def test_generated_programs_are_valid_spirv(seed):
    assert spirv_val(random_program(seed).module()) == ""


def test_dominators_agree_with_their_definition():
    for seed in range(300):
        graph = random_graph(random.Random(seed))
        vertices = [Vertex() for _ in graph]
        for vertex, targets in zip(vertices, graph, strict=True):
            vertex.successors = [vertices[target] for target in dict.fromkeys(targets)]
        found, above = FlowGraph(vertices[0]).dominators(), dominators_of(graph)
        for block in above.keys() - {0}:
            nearest = max(set(above[block]) - {block}, key=lambda other: len(above[other]))
            assert found[vertices[block].number] == vertices[nearest].number


# Graphs of n + 1 blocks that would nest n deep, or take n * n steps, if they were done simply.
SHAPES = {
    "else-if chain": lambda n: [[i + 1, n] for i in range(n)],
    "nested loops": lambda n: [[i + 1] + [n - i] * (2 * i > n) for i in range(n)],
    "two-way ladder": lambda n: [[i + 1] + [i - 1] * (i > 1) for i in range(n)],
    "falling cases": lambda n: [list(range(1, n)), *[[i + 1] for i in range(1, n)]],
    "loops with side doors": lambda n: [
        list(range(1, n)),
        *[[i + 1] + [n - i] * (2 * i > n) for i in range(1, n)],
    ],
}


def depth_of(nodes):
    inner = [each for node in nodes[1::2] for each in ir.lists_of(node)]
    return 1 + max(map(depth_of, inner), default=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_deep_graphs_stay_shallow_and_grow_linearly(shape):
    small, large = [Program([*SHAPES[shape](n), []]) for n in (200, 400)]
    shaders = [spinir.load(program.module()) for program in (small, large)]
    small.check(shaders[0])
    sizes = [len(cfg.instructions(shader.main)) for shader in shaders]
    assert sizes[1] < 2.3 * sizes[0]
    assert depth_of(shaders[1].main.body) < 240


def kernel(body):
    return terse(f"main:\n{body}\nOpFunctionEnd", "", "Kernel", "spv1.2", [("%test", "%bool")])


def test_plain_code_needs_no_guards_and_a_barrier_stays_behind_its_loop():
    shader = spinir.load(
        kernel("""OpBranch %head
            %head = OpLabel OpLoopMerge %after %latch Unroll OpBranchConditional %test %body %after
            %body = OpLabel OpBranchConditional %test %arm %latch
            %arm = OpLabel OpBranch %latch
            %latch = OpLabel OpBranch %head
            %after = OpLabel OpControlBarrier %u32_2 %u32_2 %u32_0 OpReturn""")
    )
    _, loop, after = shader.main.body
    assert not shader.main.locals
    assert [hint.name for hint in loop.control] == ["Unroll"]
    assert [instr.op for instr in after.instrs] == [op.barrier, op.return_]


def test_a_use_that_its_definition_does_not_dominate_is_invalid():
    module = kernel("""OpBranchConditional %test %arm %after
        %arm = OpLabel %x = OpLogicalNot %bool %test OpBranch %after
        %after = OpLabel %y = OpLogicalNot %bool %x OpReturn""")
    with pytest.raises(spinir.InvalidShader, match="does not dominate"):
        spinir.load(module)
