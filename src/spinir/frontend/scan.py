"""A first look at a function: where its blocks lie, and how they branch."""

from typing import Final

from mypy_extensions import i64

from spinir.frontend import extended
from spinir.frontend.entities import FunctionType, Label, Routine
from spinir.frontend.reader import Reader
from spinir.nir.types import Type
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv

# The terminators that end the invocation, each of which is also an intrinsic.
HALTS: Final = (
    spv.OpKill,
    spv.OpTerminateInvocation,
    spv.OpIgnoreIntersectionKHR,
    spv.OpTerminateRayKHR,
    spv.OpEmitMeshTasksEXT,
    spv.OpAbortKHR,
)


def scan_function(r: Reader) -> Routine:
    """Read from an OpFunction up to its OpFunctionEnd, and stop on that."""
    type = r.entity(4)
    if not isinstance(type, FunctionType):
        r.wrong_kind(4, "a function type")
    r.expect_result(type.result)
    routine = r.entities[r.new_id(2)] = Routine(r.id(2), r.at, type)
    while True:
        r.skip_below(0)
        opcode = r.opcode
        if opcode == spv.OpLabel:
            routine.labels.append(_scan_block(r, routine))
        elif opcode == spv.OpFunctionParameter and not routine.labels:
            routine.parameters.append(r.at)
        elif opcode == spv.OpFunctionEnd:
            break
        elif opcode == spv.OpExtInst or opcode == spv.OpExtInstWithForwardRefsKHR:
            extended.declare(r)
        elif opcode != spv.OpLine and opcode != spv.OpNoLine:
            r.fail(f"{r.title} cannot stand between blocks")
    end = r.at
    _count_branches(r, routine)
    r.seek(end)
    return routine


def _scan_block(r: Reader, routine: Routine) -> Label:
    id = r.new_id(1)
    label = r.entities[id] = Label(id, routine.at, r.at + r.count)
    while True:
        r.skip_below(spv.OpPhi)
        opcode = r.opcode
        if opcode == spv.OpFunctionEnd:
            r.fail("the last block has no terminator")
        elif opcode == spv.OpPhi:
            label.phis_end = r.at + r.count
        elif opcode == spv.OpLoopMerge or opcode == spv.OpSelectionMerge:
            if label.merge_at:
                r.fail("a block can have only one merge instruction")
            label.merge_at = r.at
            label.is_loop_header = opcode == spv.OpLoopMerge
        elif opcode == spv.OpLabel:
            r.fail("the block before has no terminator")
        elif opcode <= spv.OpUnreachable or opcode in HALTS:
            label.end = r.at
            return label


def forget_values(r: Reader, routine: Routine) -> None:
    """Let a function be translated again, for another entry point."""
    routine.function = None
    routine.callees = []
    r.seek(routine.at)
    while r.opcode != spv.OpFunctionEnd:
        r.seek(r.at + r.count)
        info = grammar.instruction(r.opcode)
        if info is not None and info.has_type:
            id = r.id(2)
            r.entities[id] = r.values[id] = r.types[id] = None


def target(r: Reader, owner: Label, position: i64) -> Label:
    """The block that an operand of one of `owner`'s instructions names."""
    label = r.label(position)
    if label.owner != owner.owner:
        r.fail(f"{r.name_of(position)} is a block of another function", position)
    return label


def _count_branches(r: Reader, routine: Routine) -> None:
    widths: dict[int, int] = {}
    for label in routine.labels:
        if label.merge_at:
            r.seek(label.merge_at)
            merge, after = target(r, label, 1), r.at + r.count
            if label.is_loop_header:
                merge.ends_construct = target(r, label, 2).ends_construct = True
            _check_branch_follows(r, label, after)
            if r.opcode == spv.OpSwitch:
                merge.ends_construct = True
        r.seek(label.end)
        if r.opcode == spv.OpBranch:
            target(r, label, 1).predecessors += 1
        elif r.opcode == spv.OpBranchConditional:
            _count_conditional(r, label)
        elif r.opcode == spv.OpSwitch:
            label.case_words = _case_words(r, routine, label, widths)
            for successor in successors(r, label):
                successor.predecessors += 1


def _check_branch_follows(r: Reader, label: Label, at: int) -> None:
    r.seek(at)
    while r.opcode == spv.OpLine or r.opcode == spv.OpNoLine:
        r.seek(r.at + r.count)
    other = spv.OpBranch if label.is_loop_header else spv.OpSwitch
    if r.opcode != spv.OpBranchConditional and r.opcode != other:
        r.fail(f"{r.title} cannot follow this block's merge instruction")


def _count_conditional(r: Reader, label: Label) -> None:
    yes, no = target(r, label, 2), target(r, label, 3)
    yes.predecessors += 1
    if yes is no:
        return
    no.predecessors += 1
    is_selection = label.merge_at != 0 and not label.is_loop_header
    if not is_selection and not yes.ends_construct and not no.ends_construct:
        yes.is_reached_early = no.is_reached_early = True


def _case_words(r: Reader, routine: Routine, label: Label, widths: dict[int, int]) -> int:
    """An OpSwitch cannot be read without the type of its selector, which may be anywhere."""
    selector = r.id(1)
    type = r.types[selector]
    if type is not None:
        return 2 if type.shape.bits == 64 else 1
    if not widths and "Int64" in grammar.implied_capabilities(r.shader.capabilities):
        widths[0] = 0
        r.seek(routine.at)
        while r.opcode != spv.OpFunctionEnd:
            info = grammar.instruction(r.opcode)
            if info is not None and info.has_type:
                result = r.entity(1)
                widths[r.word(2)] = result.shape.bits if isinstance(result, Type) else 0
            r.seek(r.at + r.count)
    return 2 if widths.get(selector) == 64 else 1


def successors(r: Reader, label: Label) -> list[Label]:
    """The blocks that this one can branch to, each once."""
    r.seek(label.end)
    if r.opcode == spv.OpSwitch:
        step = label.case_words + 1
        if (r.count - 3) % step:
            r.fail("OpSwitch needs a literal and a label for each case")
        positions = list(range(2, r.count, step))
    else:
        positions = {spv.OpBranch: [1], spv.OpBranchConditional: [2, 3]}.get(r.opcode, [])
    return list(dict.fromkeys([target(r, label, position) for position in positions]))


def forward_predecessors(r: Reader, entry: Label) -> dict[Label, int]:
    """For each block that can be reached, how many edges lead there that are not back edges."""
    counts = {entry: 0}
    on_path = {entry}
    stack = [(entry, successors(r, entry))]
    while stack:
        label, remaining = stack[-1]
        if not remaining:
            on_path.remove(label)
            stack.pop()
            continue
        successor = remaining.pop()
        if successor not in counts:
            counts[successor] = 1
            on_path.add(successor)
            stack.append((successor, successors(r, successor)))
        elif successor not in on_path:
            counts[successor] += 1
    return counts
