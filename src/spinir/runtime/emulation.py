"""How images, printf and the graphics stages run on devices that know only buffers."""

from collections.abc import Hashable
from typing import Protocol

from spinir.nir.ir import Shader
from spinir.runtime.device import Buffer
from spinir.runtime.program import Place


class Emulation(Protocol):
    """Made for one dispatch from what was bound, once that has been checked."""

    # All that `lower` hangs on. A kernel is compiled once for each key that it meets.
    key: Hashable
    # What to bind to the ssbo variables that `lower` adds, by their DescriptorSet and Binding.
    # A place may be one that an image had. Places that the result does not use are ignored.
    buffers: dict[Place, list[Buffer]]

    def lower(self, shader: Shader) -> None:
        """Rewrite a copy of the flat shader in place. It may add locals and compound ALU ops."""

    def finish(self) -> None:
        """Called after the dispatch, even one that timed out."""
