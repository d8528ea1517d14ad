"""List the built-in profiles, or show what some profiles offer.

examples:
  spinir profiles
  spinir profiles android2022
  spinir profiles phone.json --json
"""

import argparse
import json
import textwrap

from spinir.cli import status
from spinir.profiles import Profile, builtin, minimums, resolve
from spinir.spirv.binary import version_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("profiles", nargs="*", metavar="PROFILE", help="NAME, FILE or FILE:NAME")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    profiles = [resolve(name) for name in arguments.profiles or builtin.titles()]
    if arguments.json:
        print(json.dumps([_described(profile) for profile in profiles], indent=2))
    elif arguments.profiles:
        print("\n\n".join([_text(profile) for profile in profiles]))
    else:
        for profile in profiles:
            print(f"{profile.name:13}{_versions(profile):24}{builtin.titles()[profile.name]}")
    return status.FINE


def _vulkan_version(profile: Profile) -> str | None:
    return None if profile.device is None else ".".join(map(str, profile.device.api_version))


def _versions(profile: Profile) -> str:
    vulkan = "" if profile.device is None else f"Vulkan {_vulkan_version(profile)}, "
    return f"{vulkan}SPIR-V {version_text(profile.spirv_version)}"


def _limits(profile: Profile) -> dict[str, int]:
    limits = {} if profile.device is None else profile.device.limits
    return {name: limits[name] for name in sorted(limits) if minimums.bears_on_shaders(name)}


def _described(profile: Profile) -> dict[str, object]:
    return {
        "name": profile.name,
        "vulkan_version": _vulkan_version(profile),
        "spirv_version": version_text(profile.spirv_version),
        "capabilities": sorted(profile.capabilities),
        "extensions": sorted(profile.extensions),
        "subgroup_sizes": None if profile.device is None else profile.device.subgroup_sizes,
        "limits": _limits(profile),
    }


def _text(profile: Profile) -> str:
    sizes = [] if profile.device is None else profile.device.subgroup_sizes
    sections = {
        "capabilities": sorted(profile.capabilities),
        "extensions": sorted(profile.extensions),
        "subgroup sizes": [str(size) for size in sizes],
        "limits": [f"{name}={value}" for name, value in _limits(profile).items()],
    }
    lines = [f"{profile.name}: {_versions(profile)}"]
    for title, words in sections.items():
        if words:
            text = f"{title}: {' '.join(words)}"
            lines += textwrap.wrap(text, 100, initial_indent="  ", subsequent_indent="    ")
    return "\n".join(lines)
