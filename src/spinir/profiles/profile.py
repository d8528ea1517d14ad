"""The SPIR-V that a driver accepts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, final

from mypy_extensions import mypyc_attr

from spinir.errors import Error, printable, suggestion
from spinir.spirv import grammar
from spinir.spirv.binary import LAST_VERSION

if TYPE_CHECKING:
    from spinir.profiles.device import Device


@mypyc_attr(native_class=False)
class InvalidProfile(Error):
    """A profile cannot be found, or is not one."""


@final
@mypyc_attr(serializable=True)
class Profile:
    """SPIR-V capabilities and extensions, and Mesa's lowering switches in `options`.

    One that is built by hand has exactly what it is given, with the capabilities that those imply,
    and no limits. One that `resolve` makes for a Vulkan device has the rest in `device`.
    """

    def __init__(
        self,
        capabilities: Iterable[str] = (),
        extensions: Iterable[str] = (),
        options: Mapping[str, int] | None = None,
        *,
        name: str = "the profile",
    ) -> None:
        self.name = name
        self.capabilities = frozenset(grammar.implied_capabilities(_capabilities(capabilities)))
        self.extensions = frozenset(_extensions(extensions))
        self.options: dict[str, int] = dict(options or {})
        self.spirv_version = LAST_VERSION  # the newest, as a header word
        self.device: Device | None = None

    def accepts_version(self, version_word: int) -> bool:
        return version_word <= self.spirv_version

    def __repr__(self) -> str:
        return f"<Profile {self.name}>"


def _names(names: Iterable[str], what: str) -> list[str]:
    if isinstance(names, str):
        raise InvalidProfile(f"{what} must be a collection of names, as in {{{names!r}}}")
    return list(names)


def _capabilities(given: Iterable[str]) -> list[str]:
    names = _names(given, "capabilities")
    for name in names:
        if grammar.enumerant_named("Capability", name) is None:
            hint = suggestion(name, grammar.enumerant_names("Capability"))
            raise InvalidProfile(f"{printable(name)} is not a SPIR-V capability{hint}")
    return names


def _extensions(given: Iterable[str]) -> list[str]:
    names = _names(given, "extensions")
    for name in names:
        if not name.startswith("SPV_"):
            raise InvalidProfile(f"{printable(name)} is not a SPIR-V extension: those begin SPV_")
    return names
