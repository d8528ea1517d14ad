"""An interface and its requirements as text, for `spinir info`."""

from collections.abc import Iterator

from spinir.errors import printable
from spinir.interface.blocks import Field, type_name
from spinir.interface.reflect import Descriptor, EntryPoint
from spinir.interface.requirements import Requirements
from spinir.interface.varyings import Varying
from spinir.profiles import registry


def entry_point(entry: EntryPoint) -> list[str]:
    head = f"entry point {entry.name} ({entry.stage})" if entry.shader.entrypoint else "library"
    return [printable(head)] + [f"  {printable(line)}".rstrip() for line in _interface(entry)]


def _interface(entry: EntryPoint) -> Iterator[str]:
    if entry.workgroup_size:
        axes = zip(entry.workgroup_size, entry.workgroup_size_ids, strict=True)
        sizes = [str(size) if id is None else f"{size} (constant {id})" for size, id in axes]
        yield f"workgroup size: {' x '.join(sizes)}"
        yield f"shared memory: {entry.shared_memory} bytes"
    for descriptor in entry.descriptors:
        yield _descriptor(descriptor)
        if descriptor.block is not None:
            yield from _fields(descriptor.block.members, "  ")
    if entry.push_constants is not None:
        yield f"push constants: {entry.push_constants.size} bytes"
        yield from _fields(entry.push_constants.members, "  ")
    for constant in entry.spec_constants:
        declaration = f"{constant.type.name} {constant.name}".rstrip()
        yield f"constant {constant.id}: {declaration} = {str(constant.default).lower()}"
    for side, varyings in (("input", entry.inputs), ("output", entry.outputs)):
        for varying in varyings:
            yield f"{side} {_varying(varying)}"


def _descriptor(descriptor: Descriptor) -> str:
    kind = descriptor.type.replace("_", " ")
    declaration = f"{type_name(descriptor.variable.type)} {descriptor.name}".rstrip()
    uses = [
        use for use, holds in (("read", descriptor.read), ("written", descriptor.written)) if holds
    ]
    use = " and ".join(uses) or ("queried" if descriptor.used else "unused")
    return f"set {descriptor.set} binding {descriptor.binding}: {kind} {declaration}, {use}"


def _fields(fields: list[Field], indent: str) -> Iterator[str]:
    for field in fields:
        notes = [f"stride {field.array_stride}"] if field.array_stride else []
        if field.matrix_stride:
            notes.append(f"{'rows' if field.row_major else 'columns'} {field.matrix_stride} apart")
        yield ", ".join([f"{indent}{field.offset:5}  {type_name(field.type)} {field.name}", *notes])
        yield from _fields(field.members, indent + "    ")


def _varying(varying: Varying) -> str:
    place = varying.builtin or f"location {varying.location}"
    place += f" component {varying.component}" if varying.component else ""
    place += f" index {varying.index}" if varying.index else ""
    return f"{place}: {' '.join([*varying.qualifiers, type_name(varying.type), varying.name])}"


def requirements(needed: Requirements) -> list[str]:
    def declared(names: list[str]) -> str:
        return ", ".join([f"{n} (never used)" if n in needed.unused else n for n in names])

    lines = [f"SPIR-V {needed.spirv_version}", f"  capabilities: {declared(needed.capabilities)}"]
    if needed.extensions:
        lines.append(f"  extensions: {declared(needed.extensions)}")
    lines.append(f"needs Vulkan {needed.vulkan_version}")
    lines += [f"  {registry.describe_any(offers)}" for offers in needed.enable]
    for limit, amount in needed.limits.items():
        lines.append(f"  {limit} of at {'most' if amount < 0 else 'least'} {amount}")
    lines += [f"  {name}, which is not part of Vulkan" for name in needed.not_in_vulkan]
    lines += [f"not checked: {what}" for what in needed.unchecked]
    return [printable(line) for line in lines]
