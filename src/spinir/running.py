"""`compile`: from any source to a kernel."""

from __future__ import annotations

from spinir.errors import Error
from spinir.loading import load
from spinir.nir.layout import scalar_size
from spinir.passes.specialize import chosen_values, specialize
from spinir.runtime.device import DEFAULT_DEVICE, Device, device_named
from spinir.runtime.kernel import Kernel
from spinir.sources import AnySource, Defines, Includes, Spec, read_source

# The pytest plugin sets this, to move a whole suite to one device.
device_for_every_name: Device | None = None


def compile(
    source: AnySource,
    *,
    device: str | Device = DEFAULT_DEVICE,
    subgroup_size: int | None = None,
    entry: str | None = None,
    stage: str | None = None,
    spec: Spec = None,
    defines: Defines = None,
    include: Includes = (),
    spirv_version: str | None = None,
) -> Kernel:
    """Compile a shader to run on a device. The source and its options are as for `load`.

    Specialisation constants that `spec` does not set keep their defaults. Without a
    `subgroup_size`, it is 32, or the driver's own on `vulkan`.
    """
    chosen = (device_for_every_name or device_named(device)) if isinstance(device, str) else device
    found = read_source(source, entry, stage, defines, include, spirv_version)
    shader = load(found, entry=entry, stage=stage)
    try:
        spirv = found.spirv or b""
        if chosen.takes_spirv and not spirv:
            from spinir.writer.module import to_spirv

            spirv = to_spirv(shader)
        values: dict[int | str, int | float] = dict((spec or {}).items())
        by_id = {
            constant.spec_id: value.bits.to_bytes(scalar_size(value.type), "little")
            for constant, value in chosen_values(shader, values).items()
        }
        specialize(shader, values, freeze_all=True)
        return Kernel(shader, chosen, subgroup_size, spirv, by_id)
    except Error as error:
        raise found.explain(error) from None
