"""AMD's work graphs. An array of payloads is a runtime array with the decoration NodePayloads."""

from spinir.frontend import rules
from spinir.frontend.reader import Reader, typed
from spinir.nir import decorations, modes, op, types
from spinir.nir.decorations import Decoration
from spinir.nir.types import Type


def declare_payloads(r: Reader) -> None:
    if r.type(2).kind == types.VOID:
        r.wrong_kind(2, "a type that has values")
    r.end_at(3)
    made = types.array(r.type(2), 0)
    made.decorations = [Decoration(types.NODE_PAYLOADS, []), *r.decorations_of(r.id(1))]
    r.entities[r.new_id(1)] = made


def declare_string(r: Reader) -> None:
    if decorations.has(r.decorations_of(r.id(1)), "SpecId"):
        r.refuse("a node's name that the host can set")
    r.entities[r.new_id(1)] = r.string(2)[0]


def _holds_payloads(type: Type) -> bool:
    return decorations.has(type.decorations, types.NODE_PAYLOADS)


def allocate(r: Reader) -> None:
    result = r.type()
    r.end_at(6)
    is_pointer = result.kind == types.POINTER and result.mode is modes.NODE_PAYLOAD
    if not is_pointer or not _holds_payloads(result.element):
        r.wrong_result("a pointer to an array of node payloads")
    address = rules.emit(r, rules.only(op.allocate_node_payloads), types.UINT_TYPE, [4, 5])
    address.set_attrs({"execution_scope": r.scope(3), "pointer_type": result})
    r.define(typed(r.b, address, result), result)


def is_valid(r: Reader) -> None:
    r.end_at(5)
    if not _holds_payloads(r.type(3)):
        r.wrong_kind(3, "the type of an array of node payloads")
    instr = rules.emit(r, rules.only(op.is_node_payload_valid), r.type(), [4])
    instr.set_attrs({"payload_type": r.type(3)})
    r.define(instr, r.type())
