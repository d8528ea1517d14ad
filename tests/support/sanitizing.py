"""Short shaders for the sanitizer's tests, with the declarations that they share."""

import numpy as np

import spinir
from spinir.sanitizing import Sanitizer
from support.running import glsl

PRELUDE = """
layout(local_size_x = 64) in;
layout(binding = 0) buffer A { uint a[]; };
layout(binding = 1) buffer B { uint b[]; };
layout(binding = 2) coherent buffer C { uint flag; uint c[]; };
layout(binding = 3) buffer F { float f[]; };
shared uint s[64];
shared uint n;
#define t gl_LocalInvocationIndex
#define g gl_GlobalInvocationID.x
#define w gl_WorkGroupID.x
#define lane gl_SubgroupInvocationID
"""
GROUPS = 3


def shader(body, declarations=""):
    return glsl(f"{PRELUDE}{declarations}\nvoid main() {{\n{body}\n}}\n", "-g")


def arrays():
    count = 64 * GROUPS
    return {
        0: np.arange(count, dtype=np.uint32),
        1: np.zeros(count, np.uint32),
        2: np.zeros(count + 1, np.uint32),
        3: np.arange(count, dtype=np.float32),
    }


def findings_of(body, declarations="", more=None, **options):
    bindings = arrays() | (more or {})
    return spinir.sanitize(shader(body, declarations), GROUPS, bindings, timeout=20, **options)


def kinds_on(host, body, declarations="", size=32):
    found = []
    device = Sanitizer(found.extend, host).device
    kernel = spinir.compile(shader(body, declarations), device=device, subgroup_size=size)
    kernel.dispatch(GROUPS, arrays(), timeout=20)
    return kinds(found)


def kinds(findings):
    return sorted({finding.kind for finding in findings})
