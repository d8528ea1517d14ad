"""The capabilities and extensions that a module declares, beside those that it turns out to use."""

from typing import final

from spinir.interface.module import Module
from spinir.spirv import grammar
from spinir.spirv import opcodes as spv


@final
class Ledger:
    """Every dict maps a name to an instruction: its declaration, or its first use.

    Rules make three kinds of entry. `require` is for what SPIR-V insists on. `expect` is for what
    Vulkan asks of the device even if the module declares nothing. `use` only keeps a capability
    from being called unused, where a use cannot be ruled out.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.capabilities: dict[str, int] = {}
        for word in module.where(spv.OpCapability):
            name = module.enumerant(word, 1, "Capability") or str(module.operand(word, 1))
            self.capabilities.setdefault(name, word)
        self.extensions = {module.string(w, 1): w for w in module.where(spv.OpExtension)}
        self.available = grammar.implied_capabilities(self.capabilities)
        self.used: dict[str, int] = {}  # capabilities and extensions, declared or not
        self.required: set[str] = set()
        self.expected: set[str] = set()
        self._choices: list[tuple[list[str], int]] = []

    def use(self, name: str, word: int) -> None:
        # An instruction in a function tells the reader more than a declaration does.
        known, start = self.used.get(name, 0), self.module.code_start
        if not known or (word < known if (word < start) == (known < start) else word > known):
            self.used[name] = word

    def use_all(self, names: list[str], word: int) -> None:
        for name in names:
            self.use(name, word)

    def expect(self, name: str, word: int) -> None:
        self.use(name, word)
        self.expected.add(name)

    def require(self, name: str, word: int) -> None:
        self.use(name, word)
        self.required.add(name)

    def require_any(self, capabilities: list[str], word: int) -> None:
        if len(capabilities) == 1:
            self.require(capabilities[0], word)
        elif capabilities:
            self._choices.append((capabilities, word))

    def require_extension(self, extensions: list[str], core_version: int, word: int) -> None:
        """Any one of these is needed, unless the module's version has the thing built in."""
        if extensions:
            self.use_all(extensions, word)
            if not 0 < core_version <= self.module.version:
                declared = [name for name in extensions if name in self.extensions]
                self.required.add(declared[0] if declared else extensions[-1])

    def settle(self) -> None:
        """Meet each choice with a capability that is needed anyway, or else with a declared one."""
        for options, word in self._choices:
            offered = [name for name in options if name in self.available]
            declared = [name for name in options if name in self.capabilities]
            chosen = (
                [name for name in offered if name in self.required]
                or [name for name in declared if name in self.used]
                or declared
                or offered
                or [name for name in options if name in self.required]
                or [name for name in options if name not in ("Kernel", "Addresses")]
                or options
            )[0]
            self.required.add(chosen)
            self.used.setdefault(chosen, word)
        self._choices.clear()
