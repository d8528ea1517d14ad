"""What the passes share that turn images, printf and attributes into buffers of their own."""

from collections.abc import Callable
from typing import Final

from spinir.nir import modes, op, types
from spinir.nir.builder import Builder
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Instr, Shader, Variable
from spinir.nir.layout import Layout
from spinir.nir.modes import Mode
from spinir.nir.types import Member, Type

# Descriptor sets that no shader has.
PRINTF_SET: Final = 0xF000_0000
STAGE_SET: Final = PRINTF_SET + 1
INPUT_SET: Final = PRINTF_SET + 2
OUTPUT_SET: Final = PRINTF_SET + 3
SYSTEM_INPUT_SET: Final = PRINTF_SET + 4
TABLE_SET: Final = PRINTF_SET + 5
FIRST_TEXEL_SET: Final = PRINTF_SET + 6


def packed_array(element: Type, length: int) -> Type:
    return types.array(element, length, Layout(scalar=True).size(element))


def add_buffer(
    shader: Shader, name: str, item: Type, place: tuple[int, int], mode: Mode = modes.SSBO
) -> Variable:
    """Declare a buffer that holds any number of items with no padding, as a NumPy array does."""
    layout = [Decoration("Offset", [0])]
    inner = item.without_arrays()
    if inner.kind == types.MATRIX:
        stride = Layout(scalar=True).size(inner.element)
        layout += [Decoration("ColMajor", []), Decoration("MatrixStride", [stride])]
    block = types.struct("", [Member("", packed_array(item, 0), layout)], [Decoration("Block", [])])
    variable = Variable(name, block, mode)
    variable.decorations = [
        Decoration("DescriptorSet", [place[0]]),
        Decoration("Binding", [place[1]]),
    ]
    shader.variables.append(variable)
    return variable


def item_of(b: Builder, buffer: Variable, index: Instr, descriptor: Instr | None = None) -> Instr:
    block = b.deref_var(buffer)
    if descriptor is not None:
        block = b.deref_array(block, descriptor)
    return b.deref_array(b.deref_struct(block, 0), index)


def nowhere_unless(b: Builder, conditions: list[Instr], index: Instr) -> Instr:
    """The index, or one outside every buffer, where loads give zero and stores are dropped."""
    return b.bcsel(all_of(b, conditions), index, b.imm_int(-1)) if conditions else index


def all_of(b: Builder, conditions: list[Instr]) -> Instr:
    result = conditions[0]
    for condition in conditions[1:]:
        result = b.iand(result, condition)
    return result


def either(
    b: Builder,
    condition: Instr,
    then: Callable[[], list[Instr]],
    otherwise: Callable[[], list[Instr]],
) -> list[Instr]:
    """Build the two arms of an `if`, and merge the values that they give."""
    node = b.push_if(condition)
    taken = then()
    b.push_else(node)
    skipped = otherwise()
    b.pop_if(node)
    return [b.phi([first, second]) for first, second in zip(taken, skipped, strict=True)]


Step = Callable[[Instr, list[Instr]], list[Instr]]  # from an index and a state to the next state
_MOST_UNROLLED: Final = 7


def repeat(
    b: Builder,
    state: list[Instr],
    goes_on: Callable[[list[Instr]], Instr],
    step: Callable[[list[Instr]], list[Instr]],
) -> list[Instr]:
    """Build a `while` loop that carries some values, and give them as it leaves them."""
    loop = b.push_loop()
    phis = [b.phi([value]) for value in state]
    b.jump_if(b.inot(goes_on(phis)), op.break_)
    for phi, value in zip(phis, step(phis), strict=True):
        phi.add_src(value)
    b.pop_loop(loop)
    return phis


def count_up(b: Builder, count: Instr, state: list[Instr], step: Step) -> list[Instr]:
    """Pass a state through `step` for each index below `count`."""
    if count.is_const and count.imm <= _MOST_UNROLLED:
        for index in range(count.imm):
            state = step(b.imm_int(index), state)
        return state
    return repeat(
        b,
        [b.imm_int(0)] + state,
        lambda now: b.ult(now[0], count),
        lambda now: [b.iadd(now[0], b.imm_int(1))] + step(now[0], now[1:]),
    )[1:]
