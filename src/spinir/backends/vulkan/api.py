"""The `vulkan` package, its errors as ours, and the lifetime of its objects."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from spinir.errors import DeviceError

try:
    import vulkan  # type: ignore[import-untyped]
except ImportError:
    raise DeviceError("the vulkan device needs: pip install 'spinir[vulkan]'") from None
except OSError:
    raise DeviceError("the vulkan device needs a Vulkan loader, and none was found") from None

vk: Any = vulkan
Handle = Any


@contextmanager
def driver_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except (vk.VkError, vk.VkException) as error:
        raise DeviceError(f"Vulkan could not {doing}: {type(error).__name__}") from None


def check(result: int) -> None:
    """For the raw entry points, which return their errors."""
    if result != vk.VK_SUCCESS:
        raise vk.exception_codes.get(result, vk.VkError)


class Objects:
    """Objects of one device, which are destroyed together, newest first."""

    def __init__(self, device: Handle) -> None:
        self.device = device
        self._cleanup = ExitStack()

    def create(self, kind: str, **fields: object) -> Handle:
        """Call vkCreate<kind>."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        handle = getattr(vk, f"vkCreate{kind}")(self.device, info, None)
        return self.own(getattr(vk, f"vkDestroy{kind}"), handle)

    def own(self, destroy: Callable[..., None], handle: Handle) -> Handle:
        self._cleanup.callback(destroy, self.device, handle, None)
        return handle

    def destroy(self) -> None:
        self._cleanup.close()
