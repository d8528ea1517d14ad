"""How much of each of a device's limits an entry point takes."""

from collections.abc import Iterator
from math import prod
from typing import Final

from spinir.errors import printable
from spinir.interface import reflect
from spinir.interface.blocks import type_name
from spinir.interface.demand import Demand, amount_of
from spinir.interface.reflect import Descriptor, EntryPoint
from spinir.interface.varyings import Varying
from spinir.nir import decorations as deco
from spinir.nir import modes
from spinir.nir.ir import Variable
from spinir.nir.layout import Layout

PER_STAGE: Final = "maxPerStageDescriptor"
# How each limit's name goes on, and the types of descriptor that count against it.
_DESCRIPTOR_LIMITS: Final = {
    "Samplers": [reflect.SAMPLER, reflect.COMBINED_IMAGE_SAMPLER],
    "UniformBuffers": [reflect.UNIFORM_BUFFER],
    "StorageBuffers": [reflect.STORAGE_BUFFER],
    "SampledImages": [
        reflect.COMBINED_IMAGE_SAMPLER,
        reflect.SAMPLED_IMAGE,
        reflect.UNIFORM_TEXEL_BUFFER,
    ],
    "StorageImages": [reflect.STORAGE_IMAGE, reflect.STORAGE_TEXEL_BUFFER],
    "InputAttachments": [reflect.INPUT_ATTACHMENT],
    "AccelerationStructures": [reflect.ACCELERATION_STRUCTURE],
}
# By stage: how its limits' names begin, for components in and components out.
_COMPONENT_LIMITS: Final = {
    modes.VERTEX: ("", "maxVertex"),
    modes.TESS_CTRL: ("maxTessellationControlPerVertex", "maxTessellationControlPerVertex"),
    modes.TESS_EVAL: ("maxTessellationEvaluation", "maxTessellationEvaluation"),
    modes.GEOMETRY: ("maxGeometry", "maxGeometry"),
    modes.MESH: ("", "maxMesh"),
    modes.FRAGMENT: ("maxFragment", ""),
}
_MODE_LIMITS: Final = {
    (modes.TESS_CTRL, "OutputVertices"): "maxTessellationPatchSize",
    (modes.TESS_EVAL, "OutputVertices"): "maxTessellationPatchSize",
    (modes.GEOMETRY, "OutputVertices"): "maxGeometryOutputVertices",
    (modes.GEOMETRY, "Invocations"): "maxGeometryShaderInvocations",
    (modes.MESH, "OutputVertices"): "maxMeshOutputVertices",
    (modes.MESH, "OutputPrimitivesEXT"): "maxMeshOutputPrimitives",
}
_PER_VERTEX_BUILTINS: Final = ["Position", "PointSize", "ClipDistance", "CullDistance"]
_SHOWN: Final = 4  # variables, of those that fill shared memory


def demands(entry: EntryPoint, model: str) -> Iterator[Demand]:
    """Those that no instruction in a function asks for have a `word` of 0."""
    shader = entry.shader
    suffix = "NV" if model in ("TaskNV", "MeshNV") else ""
    if entry.workgroup_size and shader.stage is not modes.KERNEL:
        yield from _workgroups(entry, suffix)
    for mode in shader.execution_modes:
        if limit := _MODE_LIMITS.get((shader.stage, mode.name)):
            amount = deco.number([mode], mode.name)
            yield amount_of(limit + suffix, amount, f"{mode.name} is {amount}", 0)
    for variable in entry.used(modes.PUSH_CONST):
        size = Layout().size(variable.type)
        yield _of(
            entry, variable, "maxPushConstantsSize", size, f"push constants take {size} bytes"
        )
    yield from _descriptors(entry)
    yield from _locations(entry)
    yield from _components(entry)
    yield from _distances(entry)


def _of(entry: EntryPoint, variable: Variable, limit: str, amount: int, subject: str) -> Demand:
    demand = amount_of(limit, amount, subject, 0)
    use = entry.usage.first.get(variable)
    if use is not None:
        demand.word, demand.location = use.word, use.location
    return demand


def _workgroups(entry: EntryPoint, suffix: str) -> Iterator[Demand]:
    prefix = f"max{entry.stage.title()}"
    size = entry.workgroup_size
    for axis, extent in enumerate(size):
        subject = f"the workgroup's size in {'xyz'[axis]} is {extent}"
        yield amount_of(f"{prefix}WorkGroupSize{suffix}[{axis}]", extent, subject, 0)
    subject = f"a workgroup of {' x '.join(map(str, size))} has {prod(size)} invocations"
    yield amount_of(f"{prefix}WorkGroupInvocations{suffix}", prod(size), subject, 0)
    if suffix:
        return
    shared, payload = entry.shared_memory, entry.bytes_in(modes.TASK_PAYLOAD)
    if shared:
        layout = Layout()
        variables = sorted(entry.used(modes.SHARED), key=lambda v: -layout.size(v.type))
        subject = f"shared memory takes {shared} bytes"
        demand = _of(entry, variables[0], f"{prefix}SharedMemorySize", shared, subject)
        demand.notes = [
            printable(f"{layout.size(v.type)} bytes for {type_name(v.type)} {v.name}".rstrip())
            for v in variables[:_SHOWN]
        ]
        yield demand
    for variable in entry.used(modes.TASK_PAYLOAD)[:1]:
        subject = f"the task payload takes {payload} bytes"
        yield _of(entry, variable, "maxTaskPayloadSize", payload, subject)
        subject = f"the task payload and shared memory take {payload + shared} bytes"
        yield _of(entry, variable, f"{prefix}PayloadAndSharedMemorySize", payload + shared, subject)


def _count(descriptors: list[Descriptor]) -> int:
    """A binding counts once, however many variables share it, and an unsized array as one."""
    counts: dict[tuple[int, int], int] = {}
    for one in descriptors:
        counts[one.set, one.binding] = max(one.count, counts.get((one.set, one.binding), 1))
    return sum(counts.values())


def _descriptors(entry: EntryPoint) -> Iterator[Demand]:
    used = [descriptor for descriptor in entry.descriptors if descriptor.used]
    if not used:
        return
    last = used[-1]
    subject = f"using set {last.set} takes {last.set + 1} descriptor sets"
    yield _of(entry, last.variable, "maxBoundDescriptorSets", last.set + 1, subject)
    for name, kinds in _DESCRIPTOR_LIMITS.items():
        if counted := [descriptor for descriptor in used if descriptor.type in kinds]:
            words = "".join([f" {c.lower()}" if c.isupper() else c for c in name])
            subject = f"the shader uses {_count(counted)}{words}"
            yield _of(entry, counted[-1].variable, PER_STAGE + name, _count(counted), subject)
    is_fragment = entry.shader.stage is modes.FRAGMENT
    located = [output for output in entry.outputs if output.location is not None]
    colours = sum([output.locations for output in located if is_fragment and not output.index])
    uncounted = (reflect.SAMPLER, reflect.ACCELERATION_STRUCTURE)
    total = colours + _count([one for one in used if one.type not in uncounted])
    subject = f"the shader uses {total} resources"
    yield _of(entry, last.variable, "maxPerStageResources", total, subject)
    if is_fragment:
        total = colours + _count([one for one in used if one.written])
        subject = f"the shader writes {total} attachments, buffers and images"
        yield _of(entry, last.variable, "maxFragmentCombinedOutputResources", total, subject)


def _end(varying: Varying) -> int:
    """The number of the component after its last, counting four to a location."""
    if varying.location is None:
        return 0
    if varying.locations == 1:
        return 4 * varying.location + varying.component + varying.components
    return 4 * (varying.location + varying.locations)


def _locations(entry: EntryPoint) -> Iterator[Demand]:
    """Where a stage faces the fixed functions, whole locations count."""
    stage = entry.shader.stage
    if stage is modes.VERTEX:
        varyings, limit, noun = entry.inputs, "maxVertexInputAttributes", "inputs"
    elif stage is modes.FRAGMENT:
        varyings, limit, noun = entry.outputs, "maxFragmentOutputAttachments", "outputs"
    else:
        return
    last = max(varyings, key=_end, default=None)
    if last is not None and _end(last):
        count = (_end(last) + 3) // 4
        yield _of(entry, last.variable, limit, count, f"the {noun} span {count} locations")


def _span(varyings: list[Varying]) -> int:
    built_in = [one.components for one in varyings if one.builtin in _PER_VERTEX_BUILTINS]
    return max([_end(varying) for varying in varyings], default=0) + sum(built_in)


def _components(entry: EntryPoint) -> Iterator[Demand]:
    stage = entry.shader.stage
    inward, outward = _COMPONENT_LIMITS.get(stage, ("", ""))
    patches = [output for output in entry.outputs if "Patch" in output.qualifiers]
    inputs = [one for one in entry.inputs if "Patch" not in one.qualifiers]
    outputs = [one for one in entry.outputs if one not in patches]
    if stage is modes.MESH:
        outputs = [one for one in outputs if not one.builtin]
    sides = [(inward, "Input", inputs), (outward, "Output", outputs)]
    for prefix, side, varyings in [*sides, ("maxTessellationControlPerPatch", "Output", patches)]:
        if prefix and (span := _span(varyings)):
            subject = f"the {side.lower()}s span {span} components, with the built-in ones"
            last = max(varyings, key=_end).variable
            yield _of(entry, last, f"{prefix}{side}Components", span, subject)
    if stage is modes.GEOMETRY or stage is modes.TESS_CTRL:
        vertices = deco.number(entry.shader.execution_modes, "OutputVertices", 0)
        written = [one for one in outputs if one.location is not None or one.builtin == "Position"]
        total = vertices * sum([one.components for one in written])
        total += sum([one.components for one in patches if not one.builtin])
        prefix = "maxGeometry" if stage is modes.GEOMETRY else "maxTessellationControl"
        subject = f"the outputs of {vertices} vertices have {total} components"
        yield amount_of(f"{prefix}TotalOutputComponents", total, subject, 0)


def _distances(entry: EntryPoint) -> Iterator[Demand]:
    for varyings in (entry.inputs, entry.outputs):
        total = 0
        for one in varyings:
            subject = f"{one.builtin} has {one.type.length} elements"
            if one.builtin == "SampleMask":
                yield _of(entry, one.variable, "maxSampleMaskWords", one.type.length, subject)
            elif one.builtin.endswith("Distance") and one.builtin in entry.shader.capabilities:
                yield _of(entry, one.variable, f"max{one.builtin}s", one.type.length, subject)
                total += one.type.length
                subject = f"there are {total} clip and cull distances"
                yield _of(entry, one.variable, "maxCombinedClipAndCullDistances", total, subject)
