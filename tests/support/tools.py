"""SPIRV-Tools, glslang and lavapipe, at the versions that the corpora are valid under."""

import functools
import subprocess
import tempfile
from pathlib import Path

from support.folders import TOOLS, download_lock, require_micromamba, unavailable

PACKAGES = [
    "spirv-tools=2026.2",
    "spirv-headers=1.4.350",
    "glslang=16.6",
    "mesa-lavapipe=26.2.3",
    "libvulkan-headers",
    "libvulkan-loader",
    "vulkan-tools",
    "vulkan-validation-layers",
]


def tools_folder():
    """The prefix that holds the tools. They are installed on first use."""
    failure = _install()
    if failure:
        unavailable(f"conda-forge's tools could not be installed in {TOOLS}:\n{failure}")
    return TOOLS


def lavapipe_environment():
    """The variables that make lavapipe the only Vulkan driver."""
    tools = tools_folder()
    (manifest,) = tools.glob("share/vulkan/icd.d/lvp_icd.*.json")
    return {
        "VK_DRIVER_FILES": str(manifest),
        "VK_LAYER_PATH": str(tools / "share/vulkan/explicit_layer.d"),
        "MESA_SHADER_CACHE_DISABLE": "true",
    }


@functools.cache
def _install():
    with download_lock():
        if (TOOLS / "bin/spirv-val").exists():
            return ""
        require_micromamba("SPIRV-Tools, glslang and lavapipe")
        command = ["micromamba", "create", "-qy", "-p", TOOLS, "-c", "conda-forge", *PACKAGES]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return f"status {done.returncode}: {done.stderr}" if done.returncode else ""


def run_tool(name, *arguments, input=b"", cwd=None, check=True):
    """Run one of the tools, and return the finished process with its output as bytes."""
    command = [tools_folder() / "bin" / name, *arguments]
    done = subprocess.run(
        command, input=input, cwd=cwd, capture_output=True, timeout=300, check=False
    )
    if check and done.returncode:
        raise AssertionError(f"{name} failed:\n{_log(done)}")
    return done


def _log(done):
    return (done.stdout + done.stderr).decode(errors="replace")


def spirv_as(text, *flags):
    return run_tool("spirv-as", *flags, "-o", "-", "-", input=text.encode()).stdout


def spirv_dis(module, *flags):
    return run_tool("spirv-dis", *flags, "-", input=module).stdout.decode(errors="replace")


def spirv_val(module, *flags):
    """What spirv-val has against a module: "" if it is valid."""
    done = run_tool("spirv-val", *flags, "-", input=module, check=False)
    return f"status {done.returncode}: {_log(done)}" if done.returncode else ""


def glslang(*arguments, input=b"", cwd=None):
    """The module that glslang writes for these arguments."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.spv")
        run_tool("glslang", "-o", output, *arguments, input=input, cwd=cwd)
        return output.read_bytes()
