"""From what a user calls a profile to the profile. Tables and JSON load only when needed."""

import os

from spinir.errors import printable, suggestion
from spinir.profiles.profile import InvalidProfile, Profile


def resolve(profile: str | os.PathLike[str] | Profile) -> Profile:
    """Find a profile by its built-in name, or as `FILE` or `FILE:NAME` of Vulkan Profiles JSON."""
    if isinstance(profile, Profile):
        return profile
    from spinir.profiles import builtin

    text = os.fspath(profile)
    known = builtin.name_of(text) if isinstance(profile, str) else ""
    if known:
        return builtin.profile(known)
    path, name = _split(text)
    if path:
        from spinir.profiles.reader import read_profile

        return read_profile(path, name)
    if not isinstance(profile, str) or ".json" in text.lower() or os.path.dirname(text):
        raise InvalidProfile(f"{printable(text)}: no such file")
    hint = suggestion(text, builtin.spellings()) or "; `spinir profiles` lists the built-in ones"
    raise InvalidProfile(f"no profile or file is called {printable(text)}{hint}")


def _split(text: str) -> tuple[str, str]:
    """The file and the name in `FILE:NAME`, where either may hold colons itself."""
    end = len(text)
    while end > 0 and not os.path.exists(text[:end]):
        end = text.rfind(":", 0, end)
    return (text[:end], text[end + 1 :]) if end > 0 else ("", "")
