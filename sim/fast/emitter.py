"""MemoryWrite a netlist as C++ for ``lean.h``, which shows an example."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby

from .netlist import MUX, Bits, CellNetlist, Level, LogicCell, MemoryCell, Net
from .schedule import Bank, EvaluationOrder


def to_cpp(netlist: CellNetlist) -> str:
    """Return the struct ``cxxrtl_design::p_top``, whose ports are named as CXXRTL names them."""
    return "\n".join(_Emitter(netlist).lines())


class _Emitter:
    def __init__(self, netlist: CellNetlist) -> None:
        self._netlist, self._schedule = netlist, EvaluationOrder(netlist)
        variables = {
            **{_port(name): bits for name, bits in netlist.inputs.items()},
            **{f"n{n}": gate.output for n, gate in enumerate(netlist.gates)},
            **{f"r{n}": register.output for n, register in enumerate(netlist.registers)},
        }
        self._widths = {name: len(bits) for name, bits in variables.items()}
        self._places = {
            net: (name, bit) for name, bits in variables.items() for bit, net in enumerate(bits)
        }
        self._changed: set[str] = set()
        """The registers that the lines so far may have changed."""
        self._kept: set[str] = set()
        """Those of them whose old value was needed afterwards."""

    def lines(self) -> Iterator[str]:
        netlist = self._netlist
        yield "namespace cxxrtl_design {\nusing namespace cxxrtl;\nstruct p_top {"
        for name, bits in (netlist.inputs | netlist.outputs).items():
            yield f"value<{len(bits)}> {_port(name)};"
        for register in netlist.registers:
            width = len(register.output)
            initial = self._value(register.initial or "0" * width)
            yield f"value<{width}> {self._name(register.output)} = {initial};"
        for memory in netlist.memories:
            yield from _declare(memory)
        yield "__attribute__((noinline)) void clock() {"
        yield from self._clock()
        yield "}\n};\n}\n"

    def _clock(self) -> Iterator[str]:
        schedule = self._schedule
        yield from self._compute(schedule.first)
        for name, bits in self._netlist.outputs.items():
            yield f"{_port(name)} = {self._value(bits)};"
        banks = [(bank, [*self._bank(bank)]) for bank in schedule.banks]
        resets = [line for level in schedule.resets for line in self._reset(level)]
        for bank, lines in banks:
            names = (self._name(register.output) for register in bank.registers)
            yield from (f"const auto old_{name} = {name};" for name in names if name in self._kept)
            yield from lines
        yield from resets
        for memory in self._netlist.memories:
            for enable, held in memory.writes:
                arguments = ", ".join(map(self._name, held))
                yield f"if ({self._name(enable)}) {memory.name}.write({arguments});"

    def _bank(self, bank: Bank) -> Iterator[str]:
        names = {self._name(register.output): register for register in bank.registers}
        yield from self._compute(bank.before)
        yield f"if ({self._condition(bank.enable)}) {{" if bank.enable else "{"
        yield from self._compute(bank.body.gates)
        yield from (f"const auto new_{name} = {self._value(r.data)};" for name, r in names.items())
        yield from (f"{name} = new_{name};" for name in names)
        yield "}"
        self._changed.update(names)

    def _reset(self, level: Level) -> Iterator[str]:
        yield f"if ({self._condition(level)}) {{"
        for register in self._schedule.resets[level]:
            yield f"{self._name(register.output)} = {self._value(register.reset_value)};"
        yield "}"

    def _compute(self, gates: list[LogicCell]) -> Iterator[str]:
        for gate in gates:
            name, operands = self._name(gate.output), [*map(self._value, gate.operands)]
            if any(arm.gates for arm in self._schedule.arms.get(gate, ())):
                yield from self._branch(gate, name, *operands)
            else:
                yield f"const auto {name} = {gate.function}({', '.join(operands)});"

    def _branch(
        self, gate: LogicCell, name: str, select: str, low: str, high: str
    ) -> Iterator[str]:
        assert gate.function == MUX
        yield f"value<{len(gate.output)}> {name};\nif ({select}) {{"
        yield from self._compute(self._schedule.arms[gate][1].gates)
        yield f"{name} = {high};\n}} else {{"
        yield from self._compute(self._schedule.arms[gate][0].gates)
        yield f"{name} = {low};\n}}"

    def _name(self, output: Bits) -> str:
        return self._places[output[0]][0]

    def _condition(self, level: Level) -> str:
        return ("" if level.high else "!") + self._value([level.net])

    def _value(self, bits: Bits) -> str:
        """Return an expression that joins ``bits`` from as few pieces as they come in."""
        if not bits:
            return "value<0>()"
        pieces, widths = zip(*self._pieces(bits))
        if len(pieces) == 1:
            return str(pieces[0])
        starts = ", ".join(map(str, accumulate(widths[:-1], initial=0)))
        return f"join<{len(bits)}, {starts}>({', '.join(pieces)})"

    def _pieces(self, bits: Bits) -> Iterator[tuple[str, int]]:
        """Yield expressions and their widths."""
        for driven, group in groupby(bits, self._places.__contains__):
            nets = [*group]
            if not driven:
                yield f"value<{len(nets)}>({_chunks(nets)})", len(nets)
                continue
            while nets:
                piece, width = self._first_piece(nets)
                del nets[:width]
                yield piece, width

    def _first_piece(self, nets: list[Net]) -> tuple[str, int]:
        """Return the longest slice, or repetition of one bit, with which ``nets`` begin."""
        variable, start = self._places[nets[0]]
        repeats = nets[1:2] == nets[:1]
        step = 0 if repeats else 1
        width = 1
        while width < len(nets) and self._places[nets[width]] == (variable, start + step * width):
            width += 1
        name = variable
        if variable in self._changed:
            self._kept.add(variable)
            name = f"old_{variable}"
        if repeats:
            return f"repeat<{width}>(slice<{start}, 1>({name}))", width
        whole = width == self._widths[variable]
        return name if whole else f"slice<{start}, {width}>({name})", width


def _declare(memory: MemoryCell) -> Iterator[str]:
    name, width = memory.name, memory.width
    last_one = "".join(map(str, memory.initial)).rfind("1")
    count = max(last_one, 0) // width + 1
    words = (_chunks(memory.initial[n * width : (n + 1) * width]) for n in range(count))
    yield f"static constexpr uint32_t {name}_chunks[] = {{{', '.join(words)}}};"
    yield f"memory<{width}, {memory.depth}> {name}{{{name}_chunks, {count}}};"


def _chunks(constant: Bits) -> str:
    """Return ``constant`` as numbers of 32 bits, lowest first."""
    number = sum(1 << n for n, bit in enumerate(constant) if bit == "1")
    return ", ".join(f"{number >> n & 0xFFFFFFFF:#x}u" for n in range(0, len(constant), 32))


def _port(name: str) -> str:
    return f"p_{name.replace('_', '__')}"
