"""Small modules from terse assembly, in which common types and constants declare themselves.

`%u32`, `%i8`, `%f16`, `%bf16`, `%e4m3`, `%bool` and `%void` are scalars, `%v3f32` is a vector,
`%u32_7` a constant, `%Function_u32` a pointer and `%Uniform_any` an untyped one. What follows a
line `main:` is the body of the entry point, which may have an OpFunctionEnd and other functions.
"""

import re

from spinir.spirv import grammar
from spinir.spirv.assembler import assemble
from spinir.spirv.versions import target_version

_SCALARS = {
    "void": "OpTypeVoid",
    "bool": "OpTypeBool",
    "bf16": "OpTypeFloat 16 BFloat16KHR",
    "e4m3": "OpTypeFloat 8 Float8E4M3EXT",
    "e5m2": "OpTypeFloat 8 Float8E5M2EXT",
    "true": "OpConstantTrue %bool",
    "false": "OpConstantFalse %bool",
    **{f"u{bits}": f"OpTypeInt {bits} 0" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"OpTypeInt {bits} 1" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"OpTypeFloat {bits}" for bits in (16, 32, 64)},
}
_ORDER = "Capability Extension ExtInstImport MemoryModel EntryPoint ExecutionMode String Name"
_SECTIONS = [f"Op{name}" for name in _ORDER.split()] + ["Decorate"]


def _declaration(name):
    head, _, tail = name.partition("_")
    if grammar.enumerant_named("StorageClass", head) and tail:
        return (
            f"OpTypeUntypedPointerKHR {head}" if tail == "any" else f"OpTypePointer {head} %{tail}"
        )
    if tail:
        if tail == "null":
            return f"OpConstantNull %{head}"
        return f"OpConstant %{head} {tail}" if head in _SCALARS else None
    vector = re.fullmatch(r"v(\d+)(\w+)", name)
    if vector and vector[2] in _SCALARS:
        return f"OpTypeVector %{vector[2]} {vector[1]}"
    return _SCALARS.get(name)


def terse(text, capabilities="", model="GLCompute", env="vulkan1.3", parameters=()):
    """The module. Kernels have `parameters`, which are pairs of a name and a type."""
    head, _, body = text.partition("main:")
    is_kernel, version = model == "Kernel", target_version(env.replace("opengl4.5", "1.0"))
    names = ("Addresses Kernel Int8 Int64 " if is_kernel else "Shader ") + capabilities
    lines = [f"OpCapability {name}" for name in dict.fromkeys(names.split())]
    needs = [grammar.enumerant_named("Capability", name) for name in names.split()]
    extensions = [need.extensions[-1] for need in needs if not 0 < need.version <= version]
    lines += [f'OpExtension "{name}"' for name in dict.fromkeys(extensions)]
    lines += [line.strip() for line in head.splitlines() if line.strip()]
    if "OpMemoryModel" not in head:
        lines.append("OpMemoryModel " + ("Physical64 OpenCL" if is_kernel else "Logical GLSL450"))
    if model in ("GLCompute", "TaskNV", "MeshNV") and "LocalSize" not in head:
        lines.append("OpExecutionMode %main LocalSize 1 1 1")
    if model == "Fragment" and "Origin" not in head:
        lines.append("OpExecutionMode %main OriginUpperLeft")
    variables = re.findall(r"(%\w+) = Op(?:Untyped)?Variable\w* %\w+ (\w+)", head)
    listed = [name for name, kind in variables if version >= 0x10400 or kind in ("Input", "Output")]
    lines.append(f'OpEntryPoint {model} %main "main" {" ".join(listed)}')
    lines.append(f"%main_type = OpTypeFunction %void {' '.join(kind for _, kind in parameters)}")
    code = ["%main = OpFunction %void None %main_type"]
    code += [f"{name} = OpFunctionParameter {kind}" for name, kind in parameters]
    code += ["%entry = OpLabel", body, "" if "OpFunctionEnd" in body else "OpReturn OpFunctionEnd"]
    return assemble("\n".join(_in_order(lines, "\n".join(code))), version)


def _in_order(lines, code):
    defined = set(re.findall(r"%(\w+) =", "\n".join([*lines, code])))
    sections = {name: [] for name in [*_SECTIONS, "declarations"]}

    def declare_names_in(text):
        for name in re.findall(r"%(\w+)", text):
            if name not in defined and (declaration := _declaration(name)):
                defined.add(name)
                declare_names_in(declaration)
                sections["declarations"].append(f"%{name} = {declaration}")

    for line in lines:
        opcode = re.search(r"Op\w+", line)[0]
        section = next((name for name in _SECTIONS if name in opcode), "declarations")
        if section == "declarations":
            declare_names_in(line)
        sections[section].append(line)
    declare_names_in("\n".join([*lines, code]))
    return [line for section in sections.values() for line in section] + [code]
