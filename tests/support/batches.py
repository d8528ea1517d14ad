"""Folders of shaders, and functions that misbehave, which a batch's workers can import."""

import os
import signal

import spinir
from support.modules import compute_module, long_module


def fill(folder, count):
    """Modules of which no two are alike, and a damaged one as number 3."""
    folder.mkdir(exist_ok=True)
    for number in range(count):
        declared = f"%n = OpConstant %uint {number + 4}"
        module = compute_module("%unused = OpLoad %uint %word OpStore %word %n OpReturn", declared)
        (folder / f"{number:03}.spv").write_bytes(module[:-4] if number == 3 else module)
    return sorted(map(str, folder.iterdir()))


def fill_slowly_read(folder, count):
    """Enough work that a command is still at it when something happens to it."""
    folder.mkdir()
    (folder / "0.spv").write_bytes(long_module(3000))
    for number in range(1, count):
        os.link(folder / "0.spv", folder / f"{number}.spv")


def text(source, **options):
    return str(spinir.load(source, **options))


def process_id(source):
    return os.getpid()


def fails_on(source, name, how):
    if source.name.endswith(name):
        if how == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        return (x for x in ()) if how == "returns a generator" else 1 // 0
    return text(source)


def dies_once(source, name, marker):
    if source.name.endswith(name) and not os.path.exists(marker):
        open(marker, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return text(source)


def plain(outcomes):
    return [(one.name, repr(one.error) if one.error else one.value) for one in outcomes]
