#!/usr/bin/env python3
"""Write spinir/profiles/vulkan_tables.py from the Vulkan registry.

generate_vulkan_tables.py REGISTRY/vk.xml [OUTPUT_FILE]
"""

import re
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

OUTPUT = Path(__file__).resolve().parent.parent / "src/spinir/profiles/vulkan_tables.py"
PREFIX = "VkPhysicalDevice"
ROOTS = ["Features", "Features2", "Properties", "Properties2", "Limits"]
ENUMS = [
    "VkShaderStageFlagBits",
    "VkSubgroupFeatureFlagBits",
    "VkShaderFloatControlsIndependence",
]


def for_vulkan(element: Element) -> bool:
    """Whether an element belongs to Vulkan itself, and not only to Vulkan SC."""
    return "vulkan" in element.get("api", element.get("supported", "vulkan")).split(",")


def vendor(struct: str) -> str:
    return re.findall("[A-Z]*$", struct)[0]


def kind_mark(member: str, type: str) -> str:
    """How a member is read, or "" if it says nothing that a shader could depend on."""
    if type == "VkBool32":
        return "?"
    if type.removeprefix(PREFIX) in ROOTS:
        return ">"
    if type.replace("Flags", "FlagBits") in ENUMS:
        return "="
    is_limit = re.match("max|min|subgroupSize|vendorID|.*ReservedSharedMemory", member)
    return "#" if is_limit and re.search("int32_t|int64_t|DeviceSize", type) else ""


class Registry:
    def __init__(self, path: str) -> None:
        self.root = ElementTree.parse(path).getroot()
        self.owners = [
            owner
            for owner in self.root.findall("feature") + self.root.findall("extensions/extension")
            if for_vulkan(owner)
        ]
        structs = [t for t in self.root.findall("types/type[@category='struct']") if for_vulkan(t)]
        self.primary = {t.attrib["name"]: t.get("alias", t.attrib["name"]) for t in structs}
        self.homes: dict[str, list[str]] = defaultdict(list)
        for owner in self.owners:
            for required in owner.findall("require/type"):
                self.homes[self.primary.get(required.attrib["name"], "")].append(self.name(owner))
        self.members = {
            struct.attrib["name"]: {
                member.findtext("name", ""): member.findtext("type", "")
                for member in struct.findall("member")
            }
            for struct in structs
            if struct.attrib["name"] in self.homes and self.describes_device(struct)
        }

    @staticmethod
    def name(owner: Element) -> str:
        return re.sub("VK_[A-Z]+_VERSION", "VK_VERSION", owner.attrib["name"])

    @staticmethod
    def describes_device(struct: Element) -> bool:
        extends = struct.get("structextends", "").split(",")
        return struct.attrib["name"].removeprefix(PREFIX) in ROOTS or (
            PREFIX + "Features2" in extends or PREFIX + "Properties2" in extends
        )

    def member(self, struct: str, member: str) -> str:
        """One name for a member wherever it was promoted to, and for nothing else."""
        struct = self.primary[struct]
        if struct == PREFIX + "SubgroupProperties" and not member.startswith("subgroup"):
            return "subgroup" + member[0].upper() + member[1:]
        rank = {"": 0, "KHR": 1, "EXT": 2}
        best = min(rank.get(vendor(s), 3) for s, names in self.members.items() if member in names)
        return member + vendor(struct) if rank.get(vendor(struct), 3) > best else member

    def structs(self) -> dict[str, str]:
        rows = {}
        for struct, members in self.members.items():
            spellings = [name for name, primary in self.primary.items() if primary == struct]
            key = " ".join(spelling.removeprefix(PREFIX) for spelling in spellings)
            words = []
            for member, type in members.items():
                name = self.member(struct, member)
                if mark := kind_mark(name, type):
                    words.append(mark + (member if name == member else f"{member}:{name}"))
            if words:
                rows[key] = " ".join(dict.fromkeys(self.homes[struct])) + "|" + " ".join(words)
        return rows

    def feature_types(self) -> dict[str, str]:
        numbers = {}
        for owner in self.owners:
            for enum in owner.findall("require/enum[@extends='VkStructureType']"):
                if "offset" in enum.attrib:
                    block = int(enum.get("extnumber") or owner.attrib["number"]) - 1
                    number = 1_000_000_000 + 1000 * block + int(enum.attrib["offset"])
                    numbers[enum.attrib["name"]] = str(number)
                elif "value" in enum.attrib:
                    numbers[enum.attrib["name"]] = enum.attrib["value"]
        return {
            struct.attrib["name"].removeprefix(PREFIX): numbers[tag.attrib["values"]]
            for struct in self.root.findall("types/type[@structextends]")
            if struct.attrib["name"] in self.members
            and PREFIX + "Features2" in struct.attrib["structextends"].split(",")
            for tag in struct.findall("member[@values]")
        }

    def enumerants(self) -> dict[str, str]:
        found: list[tuple[str, Element]] = []
        for kind in ENUMS:
            found += [(kind, e) for e in self.root.findall(f"enums[@name='{kind}']/enum")]
            for owner in self.owners:
                found += [(kind, e) for e in owner.findall(f"require/enum[@extends='{kind}']")]
        rows: dict[str, str] = {}
        for _, enum in found:
            if "alias" not in enum.attrib:
                bit = enum.get("bitpos")
                value = 1 << int(bit) if bit else int(enum.attrib["value"], 0)
                name = enum.attrib["name"]
                aliases = {e.attrib["name"] for _, e in found if e.get("alias") == name}
                rows[name] = " ".join([str(value), *sorted(aliases)])
        return rows

    def offer(self, enable: Element) -> str:
        if "feature" in enable.attrib:
            return self.member(enable.attrib["struct"], enable.attrib["feature"])
        if "property" not in enable.attrib:
            return enable.get("version") or enable.attrib["extension"]
        member, value = enable.attrib["member"], enable.attrib["value"]
        for name, row in self.enumerants().items():
            if value in [name, *row.split()]:
                return f"{member}={name}"
        return member

    def enables(self, path: str) -> dict[str, str]:
        return {
            entry.attrib["name"]: " ".join(dict.fromkeys(self.offer(enable) for enable in entry))
            for entry in self.root.findall(path)
        }

    def conditions(self, depends: str) -> list[list[str]]:
        """A dependency, as alternatives that each list what must all hold."""
        assert "(" not in depends, depends
        return [
            [self.member(*t.split("::")) if "::" in t else t for t in option.split("+") if t]
            for option in depends.split(",")
        ]

    def guarantees(self) -> dict[str, str]:
        rows: dict[str, list[str]] = defaultdict(list)
        for owner in self.owners:
            for block in owner.findall("require[feature]"):
                features = [
                    self.member(feature.attrib["struct"], feature.attrib["name"])
                    for feature in block.findall("feature")
                    if "," not in feature.attrib["name"]  # "one of these" promises none
                ]
                for condition in self.conditions(block.get("depends", "")):
                    rows[" ".join([self.name(owner), *condition])] += features
        return {
            key: " ".join(dict.fromkeys(features)) for key, features in rows.items() if features
        }

    def release(self) -> str:
        for define in self.root.findall("types/type[name='VK_HEADER_VERSION']"):
            if for_vulkan(define):
                latest = max(o.attrib["number"] for o in self.owners if o.tag == "feature")
                return f"{latest}.{''.join(define.itertext()).split()[-1]}"
        raise ValueError("the registry has no VK_HEADER_VERSION")


def table(comment: str, name: str, rows: dict[str, str]) -> str:
    body = "".join(f'    "{key}": "{value}",\n' for key, value in rows.items())
    return f"\n# {comment}\n{name}: Final = {{\n{body}}}\n"


def generate(path: str) -> str:
    registry = Registry(path)
    return "".join(
        [
            "# Generated by scripts/generate_vulkan_tables.py from the Vulkan registry.\n",
            "# ruff: noqa: E501\n",
            '"""What the Vulkan registry says about devices. `registry` explains the names."""\n\n',
            f'from typing import Final\n\nRELEASE: Final = "{registry.release()}"\n',
            table(
                "The offers of which any one enables a SPIR-V capability.",
                "CAPABILITIES",
                registry.enables("spirvcapabilities/*"),
            ),
            table("The same for extensions.", "EXTENSIONS", registry.enables("spirvextensions/*")),
            table(
                "A device that has all the offers on the left has the features on the right.",
                "GUARANTEES",
                registry.guarantees(),
            ),
            table("An enumerant's value and other spellings.", "ENUMERANTS", registry.enumerants()),
            table(
                "A struct's spellings: where it comes from | its members, as `?member:our name`.",
                "STRUCTS",
                registry.structs(),
            ),
            table(
                "The sType of each struct of features.", "FEATURE_TYPES", registry.feature_types()
            ),
        ]
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    Path(sys.argv[2] if len(sys.argv) > 2 else OUTPUT).write_text(generate(sys.argv[1]))
