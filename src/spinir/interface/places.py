"""From an instruction to what a reader wants to see: a use in a function, and its source line."""

from collections.abc import Iterator
from typing import Final

from spinir.errors import Location, SourceFile
from spinir.interface.module import Module
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv

_DEBUG_INFO: Final = "NonSemantic.Shader.DebugInfo."
_DECORATIONS: Final = [spv.OpDecorate, spv.OpMemberDecorate, spv.OpDecorateId]
_ASIDES: Final = [spv.OpLine, spv.OpFunction, spv.OpFunctionParameter, spv.OpVariable]


def mentions(module: Module, ids: set[int], word: int) -> Iterator[tuple[int, int]]:
    """Each instruction from `word` on that has one of `ids` as its type or an operand, and which.

    The caller may add to the set as it goes. Debug information does not count.
    """
    debug_sets = _debug_sets(module)
    while ids and word < module.size:
        end = word + module.count(word)
        for at in range(word + 1, end):
            if module.at(at) in ids:
                if not _is_debug(module, word, debug_sets):
                    for id in module.ids(word):  # since that word may have been a literal
                        if id in ids:
                            yield word, id
                break
        word = end


def _debug_sets(module: Module) -> dict[int, str]:
    imports = [(module.result(w), module.string(w, 2)) for w in module.where(spv.OpExtInstImport)]
    return {id: name for id, name in imports if name.startswith(_DEBUG_INFO)}


def _is_debug(module: Module, word: int, debug_sets: dict[int, str]) -> bool:
    opcode = module.opcode(word)
    is_extended = opcode == spv.OpExtInst or opcode == spv.OpExtInstWithForwardRefsKHR
    return is_extended and module.operand(word, 3) in debug_sets


def first_use(module: Module, word: int) -> int:
    """For a declaration, the first instruction in a function that relies on it, if there is one."""
    declaration = module.follow(word, 1) if module.opcode(word) in _DECORATIONS else word
    if declaration >= module.code_start and module.opcode(declaration) not in _ASIDES:
        return declaration
    id = module.result(declaration)
    if not id or module.opcode(word) == spv.OpExtInstImport:
        return word
    ids = {id}
    for user, _ in mentions(module, ids, declaration):
        if user >= module.code_start and module.opcode(user) not in _ASIDES:
            return user
        if module.opcode(user) != spv.OpFunction:
            ids.add(module.result(user) or id)
    return word


def location(module: Module, word: int) -> Location | None:
    """The line that OpLine or DebugLine puts an instruction on."""
    line = _last_before(module, spv.OpLine, word)
    ends = [_last_before(module, opcode, word) for opcode in (spv.OpNoLine, spv.OpLabel)]
    if word < module.code_start:
        # Here a line holds for the next declaration alone, whatever the specification says.
        ends.append(0 if line + module.count(line) == word else word)
    debug_line = _debug_line(module, word, ends[1])
    if debug_line is not None:
        return debug_line
    if line <= max(ends):
        return None
    file = SourceFile(_text(module, module.follow(line, 1)))
    return Location(file, module.operand(line, 2), module.operand(line, 3))


def _last_before(module: Module, opcode: int, word: int) -> int:
    last, candidate = 0, module.first(opcode)
    while 0 < candidate < word:
        last, candidate = candidate, module.next(candidate)
    return last


def _text(module: Module, word: int) -> str:
    return module.string(word, 2) if module.opcode(word) == spv.OpString else ""


def _debug_line(module: Module, word: int, block: int) -> Location | None:
    sets = _debug_sets(module)
    line = 0
    while sets and 0 < block < word:
        if _is_debug(module, block, sets):
            info = grammar.extended(sets[module.operand(block, 3)], module.operand(block, 4))
            if info is not None and info.name in ("DebugLine", "DebugNoLine"):
                line = block if info.name == "DebugLine" else 0
        block += module.count(block)
    if not line:
        return None
    file = SourceFile(_text(module, module.follow(module.follow(line, 5), 5)))
    numbers = [max(module.constant(module.follow(line, position)), 0) for position in (6, 8)]
    return Location(file, numbers[0], numbers[1])
