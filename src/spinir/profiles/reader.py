"""Read Vulkan Profiles JSON, as Khronos, Android, `vulkaninfo --json` and gpuinfo.org write it."""

import json
import re
from pathlib import Path
from typing import Final, NoReturn, final

from spinir.errors import printable, suggestion
from spinir.profiles import builtin, registry
from spinir.profiles.device import Device, Facts
from spinir.profiles.profile import InvalidProfile, Profile

_MAX_CHAIN: Final = 64  # of profiles that require one another
_STAGE: Final = "VK_SHADER_STAGE_"
_INDEPENDENCE: Final = "VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_"

# The members that hold enumerants, and how the names of those begin.
_ENUMERATED: Final = {
    "subgroupSupportedStages": _STAGE,
    "cooperativeMatrixSupportedStages": _STAGE,
    "requiredSubgroupSizeStages": _STAGE,
    "subgroupSupportedOperations": "VK_SUBGROUP_FEATURE_",
    "denormBehaviorIndependence": _INDEPENDENCE,
    "roundingModeIndependence": _INDEPENDENCE,
}


def read_profile(path: str, name: str = "") -> Profile:
    """The profile called `name` in a file, or the only one there."""
    file = _File(Path(path))
    names = list(file.profiles)
    if name and name not in names:
        hint = suggestion(name, names) or f"; it has {printable(', '.join(names))}"
        raise InvalidProfile(f"{file.place}: no profile is called {printable(name)}{hint}")
    if not name and len(names) > 1:
        choices = "".join([f"\n  {file.place}:{printable(one)}" for one in names])
        raise InvalidProfile(f"{file.place} holds {len(names)} profiles; name one of:{choices}")
    name = name or names[0]
    return Device(file.facts(name, [])).profile(file.title(name))


@final
class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = printable(str(path))
        document = self._parse()
        if not isinstance(document, dict) or not document.get("profiles"):
            raise InvalidProfile(
                f'{self.place}: this is not Vulkan Profiles JSON: it has no "profiles" at the top '
                "level (`vulkaninfo --json` writes one, since Vulkan SDK 1.3)"
            )
        self.profiles = self._object(document["profiles"], "profiles")
        self.blocks = self._object(document.get("capabilities", {}), "capabilities")
        self._known: dict[str, Facts] = {}

    def _parse(self) -> object:
        try:
            return json.loads(self.path.read_bytes())
        except OSError as error:
            raise InvalidProfile(f"{self.place}: {error.strerror}") from None
        except json.JSONDecodeError as error:
            place = f"{self.place}:{error.lineno}:{error.colno}"
            raise InvalidProfile(f"{place}: this is not valid JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise InvalidProfile(f"{self.place}: this is not JSON text: {error}") from None

    def _fail(self, where: str, cause: str) -> NoReturn:
        raise InvalidProfile(f"{self.place}: at {printable(where)}: {printable(cause)}")

    def _expected(self, where: str, wanted: str, found: object) -> NoReturn:
        self._fail(where, f"expected {wanted}, but found {json.dumps(found)[:60]}")

    def _object(self, value: object, where: str) -> dict[str, object]:
        if not isinstance(value, dict):
            self._expected(where, "an object", value)
        return value

    def _list(self, value: object, where: str) -> list[object]:
        if not isinstance(value, list):
            self._expected(where, "a list", value)
        return value

    def title(self, name: str) -> str:
        """What messages call a profile. That of one device has a label that people can read."""
        label = self._object(self.profiles[name], f"profiles.{name}").get("label")
        if name.startswith(("VP_GPUINFO_", "VP_VULKANINFO_")) and isinstance(label, str):
            return printable(label.partition(" driver ")[0] or name)
        return printable(name)

    def facts(self, name: str, chain: list[str]) -> Facts:
        """All that a profile promises. `chain` lists the profiles that led to it."""
        if name not in self._known:
            where = f"profiles.{name}"
            if name in chain or len(chain) > _MAX_CHAIN:
                self._fail(where, f"profiles require one another: {' -> '.join([*chain, name])}")
            entry = self._object(self.profiles[name], where)
            facts = self._capabilities(entry.get("capabilities"), f"{where}.capabilities")
            for required in self._list(entry.get("profiles", []), f"{where}.profiles"):
                facts.include(self._required(required, [*chain, name], f"{where}.profiles"))
            facts.add_guarantees(self._minor_version(entry, f"{where}.api-version"))
            self._known[name] = facts
        return self._known[name]

    def _minor_version(self, entry: dict[str, object], where: str) -> int:
        version = entry.get("api-version")
        match = re.fullmatch(r"1\.(\d{1,2})(\.\d+)*", version) if isinstance(version, str) else None
        if match is None:
            self._expected(where, 'a Vulkan version such as "1.3.204"', version)
        return int(match[1])

    def _required(self, name: object, chain: list[str], where: str) -> Facts:
        """Look for a profile here, then in the files beside this one, then among our own."""
        if not isinstance(name, str):
            self._expected(where, "the name of a profile", name)
        if name in self.profiles:
            return self.facts(name, chain)
        for path in sorted(self.path.parent.glob("*.json")):
            try:
                neighbour = _File(path)
            except InvalidProfile:
                continue  # the folder may hold any other JSON
            if name in neighbour.profiles:
                return neighbour.facts(name, chain)
        if builtin.name_of(name) not in builtin.ROWS:
            self._fail(where, f"{name} is required, but no file in this folder defines it")
        return builtin.facts(builtin.name_of(name))

    def _capabilities(self, entries: object, where: str) -> Facts:
        facts = Facts()
        for entry in self._list(entries, where):
            if not isinstance(entry, list):
                facts.state(self._block(entry, where))
            elif entry:
                facts.choices.append([self._block(alternative, where) for alternative in entry])
        if len(self._list(entries, where)) > 1:
            facts.stated -= _ENUMERATED.keys()  # each block adds to a list, so none is all of it
        return facts

    def _block(self, name: object, cited_at: str) -> Facts:
        if not isinstance(name, str) or name not in self.blocks:
            self._expected(cited_at, 'the name of an entry in "capabilities"', name)
        where = f"capabilities.{name}"
        block = self._object(self.blocks[name], where)
        facts = Facts()
        extensions = self._object(block.get("extensions", {}), f"{where}.extensions")
        facts.offers.update([one for one in extensions if not one.startswith("VK_VERSION_")])
        for section in ("features", "properties"):
            structs = self._object(block.get(section, {}), f"{where}.{section}")
            for struct, members in structs.items():
                self._struct(facts, struct, members, f"{where}.{section}.{struct}")
        return facts

    def _struct(self, facts: Facts, struct: str, members: object, where: str) -> None:
        known = registry.members_of(struct)
        if not known:
            return
        for member, value in self._object(members, where).items():
            mark, name = known.get(member, ("", ""))
            place = f"{where}.{member}"
            if mark == registry.STRUCT:
                self._struct(facts, registry.STRUCT_PREFIX + name.title(), value, place)
            elif mark == registry.BOOLEAN:
                if not isinstance(value, int) or value >> 1:  # some exports write 0 and 1
                    self._expected(place, "true or false", value)
                _state(facts, name, {name} if value else set())
            elif mark == registry.NUMBERS:
                self._limit(facts, name, value, place)
            elif name in _ENUMERATED:
                enumerants = self._enumerants(value, _ENUMERATED[name], place)
                _state(facts, name, {f"{name}={enumerant}" for enumerant in enumerants})

    def _enumerants(self, value: object, prefix: str, where: str) -> list[str]:
        values = registry.enumerant_values(prefix)
        if isinstance(value, int):
            if prefix == _INDEPENDENCE:
                return [name for name, number in values.items() if number == value]
            return [name for name, bits in values.items() if bits & value == bits]
        items: list[object] = [value] if isinstance(value, str) else self._list(value, where)
        names = [registry.enumerant(str(item)) for item in items]
        # gpuinfo.org lists VK_SHADER_STAGE_ALL whenever any one stage is set.
        single = [name for name in names if not name.startswith(_STAGE + "ALL")]
        if single or not names:
            return single
        return self._enumerants(max([values.get(name, 0) for name in names]), prefix, where)

    def _limit(self, facts: Facts, name: str, value: object, where: str) -> None:
        numbers: list[int] = []
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and re.fullmatch(r"-?[1-9]\d{0,19}|0|0x[\da-fA-F]+", item):
                item = int(item, 0)  # some exports quote 64-bit numbers
            if isinstance(item, float) and item.is_integer():
                item = int(item)
            if not isinstance(item, int):
                self._expected(where, "a whole number", value)
            numbers.append(item)
        facts.state_limit(name, numbers)


def _state(facts: Facts, member: str, offers: set[str]) -> None:
    """Where a struct and the one that it was promoted to disagree, believe the lesser claim."""
    if member in facts.stated:
        facts.offers -= {old for old in facts.offers if old.partition("=")[0] == member} - offers
    else:
        facts.stated.add(member)
        facts.offers |= offers
