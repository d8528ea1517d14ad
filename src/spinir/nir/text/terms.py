"""Reads what `names` spells: types, constants, decorations and the values of const indices."""

from __future__ import annotations

from typing import final

from spinir.limits import MAX_CONSTANT_DEPTH, MAX_TYPE_DEPTH
from spinir.nir import constants, floats, modes, op, types
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration, Operand
from spinir.nir.instr_rules import signature_problem
from spinir.nir.ir import Attr, Function, Instr
from spinir.nir.modes import Mode
from spinir.nir.text import spelling
from spinir.nir.text.names import type_text
from spinir.nir.text.tokens import Tokens, is_name, is_number, shown
from spinir.nir.types import ImageInfo, Member, Type

_Size = tuple[int, int, Constant | None, list[Decoration]]  # an array's length, stride and so on


@final
class Terms:
    """Knows the structs, constants and functions of a text, by the tokens that name them."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.structs: dict[str, Type] = {}
        self.unfinished: set[Type] = set()  # structs that only a pointer may name as yet
        self.constants: dict[str, Constant] = {}
        self.spec_constants: list[Constant] = []
        self.functions: dict[str, Function] = {}
        self._arrays: dict[tuple[Type, int, int, int, Constant | None], Type] = {}
        self._spelled: dict[str, Type] = {}
        self._depth = 0
        self._pointer_depth = 0

    def _descend(self) -> None:
        self._depth += 1
        self._check_depth(self._depth - 1)

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_TYPE_DEPTH:
            raise self.tokens.error_before(f"this nests more than {MAX_TYPE_DEPTH} deep")

    # Declarations

    def announce_struct(self) -> None:
        token = self.tokens.name_token("the name of a struct")
        if token in self.structs:
            raise self.tokens.error_before(f"the type {shown(token)} is declared twice")
        name = "" if token.startswith("struct#") else self.tokens.decode(token)
        self.structs[token] = types.struct(name, [], [])
        self.unfinished.add(self.structs[token])

    def declare_struct(self) -> None:
        tokens = self.tokens
        struct = self.structs.get(tokens.take())
        if struct is None or struct not in self.unfinished:
            raise tokens.error_before("a decl_type must start its line")
        struct.decorations = self.bracketed()
        tokens.expect("{")
        tokens.skip_lines()
        while not tokens.accept("}"):
            type = self.data_type()
            struct.members.append(Member(tokens.name("the member's name"), type, self.bracketed()))
            struct.length += 1
            struct.depth = max(struct.depth, type.depth + 1)
            if not tokens.accept(","):
                tokens.end_line()
            tokens.skip_lines()
        self._check_depth(struct.depth)
        self.unfinished.remove(struct)

    def declare_constant(self) -> None:
        tokens = self.tokens
        type, token = self.data_type(), tokens.next
        if not token.startswith("$") or token == "$":
            raise tokens.expected("a name that begins with $")
        if tokens.take() in self.constants:
            raise tokens.error_before(f"the constant {shown(token)} is declared twice")
        name = "" if is_number(token[1:]) else tokens.decode(token[1:])
        tokens.expect("=")
        constant = self.constants[token] = self._value(type)
        constant.name = name

    def function(self) -> Function:
        function = self.functions.get(self.tokens.next)
        if function is None:
            raise self.tokens.unknown("a declared function", self.functions)
        self.tokens.take()
        return function

    # Types

    def mode(self) -> Mode:
        if self.tokens.next not in modes.MODES:
            raise self.tokens.unknown("a mode", modes.MODES)
        return modes.MODES[self.tokens.take()]

    def data_type(self) -> Type:
        type = self.type()
        if type.kind == types.VOID:
            raise self.tokens.error_before("void cannot stand here")
        return type

    def type(self) -> Type:
        type = self._base_type()
        return self._arrays_of(type) if self.tokens.next == "[" and self._is_size() else type

    def _is_size(self) -> bool:
        """Whether the coming bracket holds an array's size, and not decorations."""
        word = self.tokens.ahead(1)
        return word == "stride" or word == "decorated" or not is_name(word)

    def _arrays_of(self, type: Type) -> Type:
        tokens = self.tokens
        sizes: list[_Size] = []
        while tokens.next == "[" and self._is_size():
            if type.kind == types.VOID:
                raise tokens.error_before("there are no arrays of void")
            tokens.take()
            self._check_depth(type.depth + len(sizes) + 1)
            sizes.append(self._array_size())
        for length, stride, symbolic, decorations in reversed(sizes):
            if decorations:
                type = types.array(type, length, stride, symbolic)
                type.decorations = decorations
                continue
            key = (type, type.depth, length, stride, symbolic)
            if key not in self._arrays:
                self._arrays[key] = types.array(type, length, stride, symbolic)
            type = self._arrays[key]
        return type

    def _array_size(self) -> _Size:
        tokens = self.tokens
        length, stride, is_first = 0, 0, True
        symbolic: Constant | None = None
        decorations: list[Decoration] = []
        while tokens.more("]", is_first):
            if tokens.accept_setting("stride"):
                stride = tokens.natural("a stride")
            elif tokens.accept_setting("decorated"):
                decorations = self.bracketed()
            elif is_first and tokens.next.startswith("$"):
                symbolic = self.integer_constant()
                length = symbolic.bits
            else:
                tokens.accept_setting("length")
                length = tokens.natural("an array's length", 64)
            is_first = False
        return length, stride, symbolic, decorations

    def _base_type(self) -> Type:
        tokens = self.tokens
        start, token = tokens.position, tokens.next
        # A declared name comes first, so that a word that a later format adds cannot capture it.
        type = self.structs.get(token) or types.NUMERIC_TYPES.get(token)
        if type is not None:
            tokens.take()
            if type.kind == types.STRUCT and type in self.unfinished and not self._pointer_depth:
                raise tokens.error_before(f"only a pointer may name {shown(token)} this early")
            return type
        if token == "void" or token == "sampler":
            return types.VOID_TYPE if tokens.take() == "void" else types.SAMPLER_TYPE
        self._descend()
        if tokens.accept("ptr"):
            type = self._pointer()
        elif token in types.OPAQUE_TYPES:
            type = self._opaque(tokens.take())
        else:
            type = self._image()
        self._depth -= 1
        return self._spelled.setdefault(" ".join(tokens.all[start : tokens.position]), type)

    def _pointer(self) -> Type:
        tokens = self.tokens
        tokens.expect("<")
        mode = self.mode()
        tokens.expect(",")
        self._pointer_depth += 1
        pointee, stride = self.type(), 0
        self._pointer_depth -= 1
        if tokens.accept(","):
            tokens.expect("stride")
            tokens.expect("=")
            stride = tokens.natural("a stride")
        tokens.expect(">")
        return types.pointer(mode, pointee, stride)

    def _opaque(self, name: str) -> Type:
        element = types.VOID_TYPE
        parameters: list[Constant] = []
        if self.tokens.accept("<"):
            element = self.type()
            while self.tokens.more(">", False):
                parameters.append(self.constant(types.UINT_TYPE, any_scalar=True))
        if name == types.COOPMAT and (element.kind != types.SCALAR or len(parameters) != 4):
            raise self.tokens.error_before("expected coopmat<SCALAR, SCOPE, ROWS, COLUMNS, USE>")
        return types.opaque(name, element, parameters)

    def _image(self) -> Type:
        tokens = self.tokens
        form = spelling.image_named(tokens.next)
        if form is None:
            raise tokens.unknown("a type", [*self.structs, *types.NUMERIC_TYPES])
        tokens.take()
        texel, noun, dim, multisampled, arrayed = form
        info = ImageInfo(dim, 0, arrayed, multisampled, 2 if noun == "image" else 1)
        if tokens.accept("<"):
            is_first = True
            while tokens.more(">", is_first):
                if tokens.accept_setting("depth"):
                    info.depth = tokens.natural("depth")
                elif tokens.accept_setting("sampled"):
                    info.sampled = tokens.natural("sampled")
                elif tokens.accept_setting("access"):
                    info.access = tokens.name("an access qualifier")
                else:
                    info.format = tokens.name("an image format")
                is_first = False
        image = types.image(texel, info)
        return types.sampled_image(image) if noun == "sampler" else image

    # Constants

    def integer_constant(self) -> Constant:
        constant = self.constant(types.UINT_TYPE, any_scalar=True)
        if not constant.type.base & types.ANY_INT:
            raise self.tokens.error_before(f"expected an integer, not {type_text(constant.type)}")
        return constant

    def constant(self, expected: Type, any_scalar: bool = False) -> Constant:
        """One of the expected type, or with `any_scalar`, one that says which scalar it is."""
        start = self.tokens.position
        if not self._is_typed_constant():
            return self._value(expected)
        constant = self._typed_constant()
        type = constant.type
        if not (type.kind == types.SCALAR if any_scalar else types.matches(type, expected)):
            wanted = "a scalar" if any_scalar else type_text(expected)
            raise self.tokens.error(f"expected {wanted}, not {type_text(type)}", start)
        return constant

    def _is_typed_constant(self) -> bool:
        return self.tokens.next == "(" or self.tokens.next.startswith("$")

    def _typed_constant(self) -> Constant:
        tokens = self.tokens
        if tokens.accept("("):
            type = self.data_type()
            tokens.expect(")")
            return self._value(type)
        return self.named()

    def named(self) -> Constant:
        if self.tokens.next not in self.constants:
            raise self.tokens.unknown("a declared constant", self.constants)
        return self.constants[self.tokens.take()]

    def _value(self, type: Type) -> Constant:
        tokens = self.tokens
        if tokens.accept("null"):
            return constants.null(type)
        if tokens.accept("undefined"):
            return Constant(constants.UNDEFINED, type)
        self._descend()
        if type.kind != types.SCALAR and type.kind != types.POINTER:
            value = self._composite(type)
        elif type.base and tokens.accept("spec"):
            value = self._spec(type)
        elif type.base & types.ANY_INT and tokens.next in ("sizeof", "address"):
            value = self._linked(type)
        elif tokens.next in op.OPS:
            value = self._expression(type)
        else:
            value = constants.literal(type, self.bits(type.base, type.shape.bits))
        self._depth -= 1
        if value.depth > MAX_CONSTANT_DEPTH:
            raise tokens.error_before(f"this constant nests more than {MAX_CONSTANT_DEPTH} deep")
        return value

    def bits(self, base: int, width: int) -> int:
        """A scalar. Hexadecimal gives its bits; where `base` is a mask, the number's look rules."""
        tokens = self.tokens
        token = tokens.next
        if width == 1 and (token == "true" or token == "false"):
            return int(tokens.take() == "true")
        is_whole = "0x" in token or (bool(base & types.ANY_INT) and token.lstrip("-").isdigit())
        if base & types.ANY_FLOAT and not is_whole and is_number(token):
            try:
                number = float(token)
            except ValueError:
                raise tokens.expected("a number") from None
            tokens.take()
            return floats.format_of(base & types.ANY_FLOAT, width).encode(number)
        value = tokens.integer("true or false" if width == 1 else "a number of this type")
        if not -(1 << width - 1) <= value < 1 << width:
            raise tokens.error_before(f"{shown(token)} does not fit in {width} bits")
        return value & ((1 << width) - 1)

    def _spec(self, type: Type) -> Constant:
        tokens, identity = self.tokens, -1
        tokens.expect("(")
        if tokens.accept_setting("id"):
            identity = tokens.natural("an id")
            tokens.expect(",")
        tokens.expect("default")
        tokens.expect("=")
        constant = constants.spec(type, self.bits(type.base, type.shape.bits), identity, "")
        tokens.expect(")")
        self.spec_constants.append(constant)
        return constant

    def _linked(self, type: Type) -> Constant:
        tokens = self.tokens
        is_size = tokens.take() == "sizeof"
        if not is_size and type is not types.numeric(types.UINT, 64):
            raise tokens.error_before("an address is a uint64_t")
        tokens.expect("(")
        if is_size:
            constant = constants.size_of(type, self.data_type())
        else:
            constant = constants.address(tokens.natural("a symbol"))
        tokens.expect(")")
        return constant

    def _expression(self, type: Type) -> Constant:
        tokens = self.tokens
        start, kind = tokens.position, op.OPS[tokens.take()]
        operands: list[Constant] = []
        tokens.expect("(")
        while tokens.more(")", not operands):
            operands.append(self.constant(type, any_scalar=True))
        is_conversion = kind is op.convert_alu_types and all(
            each.base & types.ANY_FLOAT for each in [type, *[part.type for part in operands]]
        )
        if not kind.has_evaluator and not is_conversion:
            raise tokens.error(f"{kind.name} cannot compute a constant", start)
        probe = Instr(kind, type.shape)
        probe.set_srcs([Instr(op.undefined, operand.type.shape) for operand in operands])
        problem = signature_problem(probe)
        if problem:
            raise tokens.error(problem, start)
        constant = constants.expression(type, kind, operands)
        if not constant.symbolic:
            raise tokens.error("an expression must hang on a specialisation constant", start)
        return constant

    def _composite(self, type: Type) -> Constant:
        tokens = self.tokens
        is_uniform = types.VECTOR <= type.kind <= types.ARRAY or type.kind == types.OPAQUE
        if is_uniform and type.element.kind != types.VOID and tokens.accept("splat"):
            tokens.expect("(")
            splat = constants.composite(type, [self.constant(type.element)], constants.SPLAT)
            tokens.expect(")")
            return splat
        if type.kind > types.STRUCT or not tokens.accept("{"):
            raise tokens.expected(f"a constant of type {type_text(type)}")
        parts: list[Constant] = []
        is_fixed = type.symbolic_length is None  # else the host may yet set the length to fit
        while tokens.more("}", not parts):
            if is_fixed and len(parts) == type.length:
                raise tokens.error_before(f"{type_text(type)} has only {type.length} parts")
            parts.append(self.constant(type.part(len(parts))))
        if is_fixed and len(parts) != type.length:
            raise tokens.error_before(
                f"{type_text(type)} has {type.length} parts, not {len(parts)}"
            )
        return constants.composite(type, parts)

    # Decorations and const indices

    def operand(self) -> Operand:
        tokens = self.tokens
        if self._is_typed_constant():
            return self._typed_constant()
        if tokens.next == "true" or tokens.next == "false":
            return tokens.take() == "true"
        if is_number(tokens.next):
            return tokens.integer("a whole number")
        words = [tokens.name("a number, a word, a string or a constant")]
        while tokens.accept("|"):
            words.append(tokens.name("a word"))
        return "|".join(words)

    def decorations(self, closer: str) -> list[Decoration]:
        tokens = self.tokens
        decorations: list[Decoration] = []
        while tokens.more(closer, not decorations):
            decoration = Decoration(tokens.name("a decoration"), [])
            if tokens.accept("("):
                while tokens.more(")", not decoration.operands):
                    decoration.operands.append(self.operand())
            decorations.append(decoration)
        return decorations

    def bracketed(self) -> list[Decoration]:
        return self.decorations("]") if self.tokens.accept("[") else []

    def attr(self) -> Attr:
        tokens = self.tokens
        if tokens.accept("&"):
            return self.function()
        if tokens.next in spelling.ALU_TYPES:
            return spelling.ALU_TYPES[tokens.take()]
        if tokens.accept("<"):
            type = self.type()
            tokens.expect(">")
            return type
        return self.operand()
