"""Every op, under its name: `op.iadd`, `op.load_deref`, `op.vec[3]`, `op.OPS["f2i32"]`."""

# ruff: noqa: F403
from spinir.nir.alu_ops import *
from spinir.nir.compound_ops import *
from spinir.nir.intrinsics import *
from spinir.nir.opcode import OPS as OPS
from spinir.nir.opencl_ops import *
from spinir.nir.structure_ops import *
from spinir.nir.system_values import *
from spinir.nir.vendor_ops import *
