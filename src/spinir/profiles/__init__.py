"""What a device offers, and which SPIR-V that enables."""

from spinir.profiles.lookup import resolve
from spinir.profiles.profile import InvalidProfile, Profile

__all__ = ["InvalidProfile", "Profile", "resolve"]
