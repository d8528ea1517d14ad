"""The pytest plugin. Every test run imports it, so it loads the rest of spinir only when asked."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from spinir.findings import Finding

_SIZES = "4,8,16,32,64,128"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("spinir")
    group.addoption("--spinir-device", metavar="NAME", help="run every kernel on this device")
    group.addoption(
        "--spinir-sanitize", action="store_true", help="fail a test whose dispatch has a finding"
    )
    group.addoption(
        "--spinir-subgroup-sizes",
        default=_SIZES,
        metavar="N[,N...]",
        help=f"the values of the subgroup_size fixture (default {_SIZES})",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "spinir(robust=False, non_finite=False, suppress=()): for --spinir-sanitize"
    )
    if config.getoption("spinir_device") or config.getoption("spinir_sanitize"):
        config.pluginmanager.register(_Switch(config), "spinir-switch")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_spinir_size" in metafunc.fixturenames:
        given = metafunc.config.getoption("spinir_subgroup_sizes").split(",")
        if not all(size.strip().isdecimal() for size in given):
            raise pytest.UsageError("--spinir-subgroup-sizes needs numbers, such as 8,32")
        metafunc.parametrize("_spinir_size", list(map(int, given)), indirect=True, scope="session")


# Only our own `subgroup_size` asks for this, so a project's fixture of that name is left alone.
@pytest.fixture(scope="session")
def _spinir_size(request: pytest.FixtureRequest) -> int:
    return int(request.param)


@pytest.fixture(scope="session")
def subgroup_size(_spinir_size: int, pytestconfig: pytest.Config) -> int:
    """Each subgroup size in turn, for spinir.compile. One that the device lacks is skipped."""
    if name := pytestconfig.getoption("spinir_device"):
        from spinir.errors import Unsupported
        from spinir.runtime.device import device_named

        try:
            device_named(name).subgroup_size(_spinir_size)
        except Unsupported as error:
            pytest.skip(str(error))
    return _spinir_size


class _Switch:
    """Puts one device in the place of any that the suite names."""

    def __init__(self, config: pytest.Config) -> None:
        from spinir import running, sanitizing
        from spinir.errors import Error
        from spinir.runtime.device import DEFAULT_DEVICE, device_named

        name, self._sanitizer = config.getoption("spinir_device") or DEFAULT_DEVICE, None
        try:
            device = device_named(name)
            if config.getoption("spinir_sanitize"):
                self._sanitizer = sanitizing.Sanitizer(_fail, name)
                device = self._sanitizer.device
        except Error as error:
            raise pytest.UsageError(str(error)) from None
        patch = pytest.MonkeyPatch()
        patch.setattr(running, "device_for_every_name", device)
        config.add_cleanup(patch.undo)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._sanitizer is not None:
            marker = item.get_closest_marker("spinir")
            self._sanitizer.configure(**(marker.kwargs if marker else {}))


def _fail(findings: list[Finding]) -> None:
    pytest.fail("\n\n".join(map(str, findings)), pytrace=False)
