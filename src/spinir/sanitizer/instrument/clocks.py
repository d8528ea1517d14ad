"""Happens-before, by Lamport clocks, which do not depend on the order in which we happen to run.

Each workgroup has a range of times of its own, so a time also says whose it is. An invocation's
clock ticks at each barrier and fence, and those that meet at a barrier all take the latest time.
What an invocation knows is then a few *horizons*, each the time before which all accesses of some
team of invocations are ordered before its own.

A handoff takes a release and then an atomic write, which *publishes* the writer's horizons in a
table; and an atomic read, which *hears* the time of that write, and then an acquire.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from spinir.nir import op, types
from spinir.nir.ir import Instr, Variable
from spinir.passes import synthetic
from spinir.sanitizer.instrument.frame import OUT_OF_TIME, Frame
from spinir.sanitizer.instrument.survey import Access, Kind, Survey

# How far something reaches, or how far apart two invocations are.
SELF: Final = 0
SUBGROUP: Final = 1
WORKGROUP: Final = 2
DEVICE: Final = 3
_TEAMS: Final = (SUBGROUP, WORKGROUP)
_REACHES: Final = {"NONE": SELF, "INVOCATION": SELF, "SUBGROUP": SUBGROUP, "WORKGROUP": WORKGROUP}


def reach_of(instr: Instr, scope: str = "memory_scope") -> int:
    return _REACHES.get(instr.str_attr(scope), DEVICE)


class Channel(NamedTuple):
    """One class of memory, as it is seen from some distance."""

    storage: str
    reach: int


class _Ordering:
    """What a barrier or an atomic orders."""

    def __init__(self, instr: Instr, channels: list[Channel]) -> None:
        semantics = instr.str_attr("mem_semantics").replace("SEQ_CST", "ACQ|REL")
        storages = instr.str_attr("mem_modes").replace("global", "ssbo").split("|")
        covered = [c for c in channels if c.storage in storages and c.reach <= reach_of(instr)]
        self.releases = covered if "REL" in semantics else []
        self.acquires = covered if "ACQ" in semantics else []
        self.channels = self.releases or self.acquires
        self.team = min(reach_of(instr, "execution_scope"), WORKGROUP) * (instr.op is op.barrier)
        # GLSL's older built-ins give only atomics that are relaxed, and fences that go both ways.
        is_plain = "ACQ|REL" in semantics and instr.op is op.barrier
        self.is_explicit = bool(semantics) and not is_plain
        self.makes_available = "AVAILABLE" in semantics


class Clocks:
    """Constructing one adds code at the cursor, which must be at the start of the shader."""

    def __init__(self, frame: Frame, survey: Survey, storages: list[str]) -> None:
        self.frame = frame
        self.b = b = frame.b
        self.survey = survey
        self.channels = [
            Channel(storage, reach)
            for storage in storages
            for reach in (*_TEAMS, DEVICE)
            if storage != "shared" or reach != DEVICE
        ]
        self._classify()
        self.start = b.iadd(b.imul(frame.workgroup, frame.span), b.imm_int(1))
        self._now = frame.local("now", self.start)
        self._passed = {team: frame.local("passed", self.start) for team in _TEAMS}
        # The time before which the accesses of oneself, or of all of a team, have been released.
        self._released = {
            (channel, team): frame.local("released", self.start)
            for channel in self.channels
            for team in (SELF, *_TEAMS)
        }
        self._heard = {reach: frame.local("heard", frame.zero) for reach in (WORKGROUP, DEVICE)}
        self._acquired = {each: frame.local("acquired", frame.zero) for each in self.handoffs}
        self._is_odd = frame.local("is_odd", frame.zero)
        self._meeting = frame.shared_words("meeting", 2 * (3 + 2 * len(self.channels)))
        # A row has a horizon for each invocation, for each subgroup, and for the workgroup.
        program = frame.program
        self.row_words = program.invocations + -(-program.invocations // program.subgroup_size) + 1
        self.published = {
            channel: synthetic.add_buffer(b.shader, "published", types.UINT_TYPE, frame.new_place())
            for channel in self.handoffs
        }

    def _classify(self) -> None:
        """Work out how little will do. Most shaders have only barriers, which all pass together."""
        survey = self.survey
        atomics = [access for access in survey.accesses.values() if access.kind.is_atomic]
        barriers = [i for i in survey.instrs if i.op is op.barrier and survey.authored.wrote(i)]
        self._orderings = {
            instr: _Ordering(instr, self.channels)
            for instr in barriers + [access.instr for access in atomics]
        }
        orderings = list(self._orderings.values())
        self.handoffs = [
            channel
            for channel in self.channels
            if channel.reach > SUBGROUP
            and any(access.instr in survey.used_atomics for access in atomics)
            and any(channel in each.releases and each.team < channel.reach for each in orderings)
        ]
        # A fence adds nothing to barriers that all cover its memory anyway.
        self._fenced = self.handoffs + [
            channel
            for channel in self.channels
            if any(
                each.team == channel.reach and channel not in each.channels for each in orderings
            )
            and any(each.team != channel.reach and channel in each.channels for each in orderings)
        ]
        self.has_subgroup_barriers = any(each.team == SUBGROUP for each in orderings)
        self.may_differ = self.has_subgroup_barriers or bool(self._fenced)
        # GLSL's own model asks for `coherent` and the writer's fence, and for no acquire.
        is_explicit = any(each.is_explicit for each in orderings)
        self.needs_coherent = not (is_explicit or any(each.makes_available for each in orderings))
        self._needs_acquire = is_explicit or self.b.shader.memory_model.startswith("Vulkan")

    @property
    def now(self) -> Instr:
        return self.b.load_var(self._now)

    # Questions about an earlier access

    def horizon(self, storage: str, kind: Kind, team: int) -> Instr:
        """A read is over once its invocation reaches a barrier. A write needs a fence too."""
        released = self._released[Channel(storage, team), team]
        return self.b.load_var(released if kind.writes else self._passed[team])

    def is_recent(self, storage: str, kind: Kind, time: Instr) -> Instr:
        """The quick test: whether there was an access that no workgroup barrier has put behind."""
        b, horizon = self.b, self.horizon(storage, kind, WORKGROUP)
        if storage == "shared":
            return b.uge(time, horizon)
        is_outside = b.uge(b.isub(time, self.start), b.isub(horizon, self.start))
        return b.iand(is_outside, b.ine(time, self.frame.zero))

    def is_near(self, time: Instr, invocation: Instr, reach: int) -> Instr:
        """Whether it was made by this invocation, or in its subgroup, or in its workgroup."""
        b, is_ours = self.b, self.b.uge(time, self.start)
        if reach == WORKGROUP:
            return is_ours
        size = self.frame.program.subgroup_size if reach == SUBGROUP else 1
        return b.iand(is_ours, b.ult(b.ixor(invocation, self.frame.invocation), b.imm_int(size)))

    def is_ordered(
        self, storage: str, kind: Kind, time: Instr, invocation: Instr, is_coherent: bool
    ) -> Instr:
        """The full test, for an access that is recent."""
        b = self.b
        ways = [self.is_near(time, invocation, SELF)]
        if self.has_subgroup_barriers:
            is_behind = b.ult(time, self.horizon(storage, kind, SUBGROUP))
            ways.append(b.iand(is_behind, self.is_near(time, invocation, SUBGROUP)))
        for channel in self.handoffs:
            if channel.storage == storage and (is_coherent or channel.reach == WORKGROUP):
                is_handed = self._was_handed_off(channel, kind, time, invocation)
                if channel.reach == WORKGROUP:
                    is_handed = b.iand(is_handed, self.is_near(time, invocation, WORKGROUP))
                ways.append(is_handed)
        return self.frame.any_of(ways)

    def _was_handed_off(self, channel: Channel, kind: Kind, time: Instr, who: Instr) -> Instr:
        b, frame = self.b, self.frame
        heard = b.load_var(self._heard[channel.reach])
        if kind.is_atomic:  # as when the last workgroup to count itself resets the counter
            return b.uge(heard, time)
        workgroup = b.udiv(b.isub(time, b.imm_int(1)), frame.span)
        entries = self._entries(channel, workgroup, who).values()
        is_published = frame.any_of([b.ult(time, b.load_deref(entry)) for entry in entries])
        acquired = b.load_var(self._acquired[channel]) if self._needs_acquire else heard
        return b.iand(is_published, b.ult(time, acquired))

    def _entries(self, channel: Channel, workgroup: Instr, invocation: Instr) -> dict[int, Instr]:
        """Where an invocation publishes the horizons of itself and of its teams."""
        b, program = self.b, self.frame.program
        row = b.imul(workgroup, b.imm_int(self.row_words * (channel.reach == DEVICE)))
        subgroup = b.udiv(invocation, b.imm_int(program.subgroup_size))
        columns = {
            SELF: invocation,
            SUBGROUP: b.iadd(subgroup, b.imm_int(program.invocations)),
            WORKGROUP: b.imm_int(self.row_words - 1),
        }
        table = self.published[channel]
        return {team: self.frame.item(table, b.iadd(row, at)) for team, at in columns.items()}

    # Barriers, fences and atomics

    def barrier(self, instr: Instr) -> None:
        """Add the barrier itself too."""
        b, ordering = self.b, self._orderings[instr]
        if not ordering.team:
            b.instrs.append(instr)
            self._fence(ordering, releasing=True)
            self._fence(ordering, releasing=False)
            return
        team = ordering.team
        self._tick()
        others = [c for c in dict.fromkeys(self._fenced) if c.reach >= team]
        others = [channel for channel in others if channel not in ordering.channels]
        shared = [self._now, *self._acquired.values()]
        shared += [self._heard[reach] for reach in sorted({c.reach for c in self.handoffs})]
        fences = [self._released[channel, SELF] for channel in others]
        latest = self._meet(instr, team, [b.load_var(each) for each in shared + fences])
        for variable, time in zip(shared, latest, strict=False):
            b.store_var(variable, time)
        for channel, time in zip(others, latest[len(shared) :], strict=True):
            self._advance(self._released[channel, team], time)
        b.store_var(self._passed[team], self.now)
        for channel in ordering.channels:
            b.store_var(self._released[channel, SELF], self.now)
            b.store_var(self._released[channel, team], self.now)
        self._acquire(ordering)

    def _meet(self, barrier: Instr, team: int, times: list[Instr]) -> list[Instr]:
        """Pass the barrier, and give the latest of each of these times over the team."""
        b, frame = self.b, self.frame
        if team == SUBGROUP or not self.may_differ:
            b.instrs.append(barrier)
            if not self.may_differ:
                return times
            return [b.emit(op.reduce, [time], None, {"reduction_op": "umax"}) for time in times]
        # Some reach the next barrier before others have left this one, so there are two sets.
        is_odd = b.load_var(self._is_odd)
        b.store_var(self._is_odd, b.ixor(is_odd, b.imm_int(1)))
        places = [b.iadd(is_odd, b.imm_int(2 * number)) for number in range(len(times))]
        for place, time in zip(places, times, strict=True):
            frame.atomic("umax", frame.item(self._meeting, place), time)
        b.instrs.append(barrier)
        frame.fence()
        return [b.load_deref(frame.item(self._meeting, place)) for place in places]

    def _tick(self) -> None:
        b, frame = self.b, self.frame
        b.store_var(self._now, b.iadd(self.now, b.imm_int(1)))
        with frame.only_if(b.uge(b.isub(self.now, self.start), frame.span)):
            frame.note(OUT_OF_TIME, b.imm_int(1))

    def _advance(self, variable: Variable, time: Instr) -> None:
        self.b.store_var(variable, self.b.umax(self.b.load_var(variable), time))

    def _fence(self, ordering: _Ordering, releasing: bool) -> None:
        b = self.b
        channels = ordering.releases if releasing else ordering.acquires
        channels = [channel for channel in channels if channel in self._fenced]
        if releasing and channels:
            self._tick()
        for channel in channels:
            if releasing:
                b.store_var(self._released[channel, SELF], self.now)
            # A fence that follows a barrier counts for all that the team did before that.
            for team in _TEAMS:
                if releasing or team == channel.reach:
                    self._advance(self._released[channel, team], b.load_var(self._passed[team]))
        if not releasing:
            self._acquire(ordering)

    def _acquire(self, ordering: _Ordering) -> None:
        for channel in ordering.acquires:
            if channel in self.handoffs:
                self._advance(self._acquired[channel], self.b.load_var(self._heard[channel.reach]))

    def atomic(self, access: Access, latest: Instr) -> None:
        """`latest` is a deref of the time of the last atomic write to the same place."""
        b, frame, ordering = self.b, self.frame, self._orderings[access.instr]
        reach = min(reach_of(access.instr), WORKGROUP if access.storage == "shared" else DEVICE)
        earlier = b.load_deref(latest)
        self._advance(self._now, earlier)
        if access.kind.writes:
            self._fence(ordering, releasing=True)
            for channel in [each for each in self.handoffs if each.reach <= reach]:
                for team, entry in self._entries(
                    channel, frame.workgroup, frame.invocation
                ).items():
                    horizon = b.load_var(self._released[channel, team])
                    with frame.only_if(b.ult(b.load_deref(entry), horizon)):
                        frame.atomic("umax", entry, horizon)
            frame.atomic("umax", latest, self.now)
        if access.instr in self.survey.used_atomics:
            heard = b.load_deref(latest)  # lanes that write it together hear each other
            if reach >= WORKGROUP:
                self._advance(self._heard[WORKGROUP], heard)
            if reach == DEVICE:
                self._advance(
                    self._heard[DEVICE], b.bcsel(b.ine(earlier, frame.zero), heard, earlier)
                )
            self._fence(ordering, releasing=False)
