"""Compiling test shaders for a device."""

import functools

import numpy as np
import pytest

import spinir
from spinir.runtime.device import device_named
from support.cached import compiled

SIZES = (4, 8, 16, 32, 64, 128)

_EXTENSIONS = """
    KHR_shader_subgroup_basic KHR_shader_subgroup_vote KHR_shader_subgroup_ballot
    KHR_shader_subgroup_arithmetic KHR_shader_subgroup_shuffle KHR_shader_subgroup_shuffle_relative
    KHR_shader_subgroup_clustered KHR_shader_subgroup_quad KHR_shader_subgroup_rotate
    KHR_memory_scope_semantics EXT_shader_explicit_arithmetic_types EXT_nonuniform_qualifier
    EXT_buffer_reference2 EXT_scalar_block_layout
"""


@functools.cache
def glsl(text, *flags):
    """The module for a compute shader. One without a #version gets it, and common extensions."""
    if "#version" not in text:
        required = [f"#extension GL_{name} : require\n" for name in _EXTENSIONS.split()]
        text = "".join(["#version 460\n", *required, text])
    return compiled(text, *flags)


def sizes_of(device, sizes):
    """These subgroup sizes, unless the device has only one."""
    return [32] if device == "cuda" else sizes


def kernel_for(source, device, size=None, **options):
    """Compile a module or GLSL text. The test is skipped if the device lacks that subgroup size."""
    try:
        device_named(device).subgroup_size(size)
    except spinir.Unsupported as error:
        pytest.skip(str(error))
    module = glsl(source) if isinstance(source, str) else source
    return spinir.compile(module, device=device, subgroup_size=size, **options)


def words(*values):
    return np.array(values, np.uint32)


def zeros(*shape):
    return np.zeros(shape, np.uint32)
