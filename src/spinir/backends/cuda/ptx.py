"""PTX instructions inside LLVM IR, for what LLVM cannot say or would say in a longer way."""

from __future__ import annotations

from typing import Final

from spinir.backends.llvm.code import Code, Value, poison

# What LLVM may assume of an instruction.
PURE: Final = "nounwind willreturn memory(none)"
READS: Final = "nounwind willreturn memory(read)"
WRITES: Final = "nounwind"
CONVERGENT: Final = "nounwind convergent"

_REGISTERS: Final = {1: "b", 16: "h", 32: "r", 64: "l"}


def _register(value: Value) -> str:
    return "f" if value.is_float else _REGISTERS[value.bits]


def instruction(
    code: Code, text: str, results: list[Value], sources: list[Value], effects: str = PURE
) -> list[Value]:
    """`text` has $0, $1... for the results, which are of these types, and then for the sources."""
    constraints = [f"=&{_register(each)}" for each in results] + [*map(_register, sources)]
    if effects != PURE:
        constraints.append("~{memory}")
    types = ", ".join([result.type for result in results])
    returns = f"{{{types}}}" if len(results) > 1 else types or "void"
    kind = "asm" if effects == PURE else "asm sideeffect"
    arguments = ", ".join([source.typed for source in sources])
    call = f'call {returns} {kind} "{text}", "{",".join(constraints)}"({arguments}) {effects}'
    if not results:
        code.add(call)
        return []
    whole = code.value(call, results[0])
    if len(results) == 1:
        return [whole]
    return [
        code.value(f"extractvalue {returns} {whole.name}, {index}", result)
        for index, result in enumerate(results)
    ]


def special_register(code: Code, name: str, end: int) -> Value:
    """One whose value is below `end`."""
    function = f"@llvm.nvvm.read.ptx.sreg.{name}"
    code.declarations[function] = f"declare i32 {function}()"
    return code.value(f"call range(i32 0, {end}) i32 {function}()", poison(32))
