"""Working selections out: they become instructions, which one kernel runs on every part and every core."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Iterable, Sequence
from ctypes import string_at
from math import inf

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.index import rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import (
    Complement,
    Materialized,
    Selection,
    Sets,
    Union,
    all_of,
    table_of,
)
from meeseeks_core.kernels import OPERANDS, ROWS_FOR_A_CANDIDATE, Instruction, address_of

_NARROW, _LOAD, _UNITE, _COUNT, _STORE = map(int, Instruction)
_ROWS_FOR_A_THREAD = 4_000_000  # going through fewer takes less time than waking a thread
_KEPT_SCRATCH_WORDS = 1 << 19
_FEW_COUNTS = 8

_thread = threading.local()


class Extent:
    """How many rows each part has."""

    def __init__(self, sizes: Iterable[int]) -> None:
        self.sizes = array("q", sizes)
        self.address = self.sizes.buffer_info()[0]
        self.parts, self.total = len(self.sizes), sum(self.sizes)
        self.words = rowsets.words_for(max(self.sizes, default=1))


class Members(Materialized):
    """A selection that was worked out, as bits, so that much can be asked about it."""

    __slots__ = ("_extent", "_listed")

    def __init__(self, sets: Sequence[RowSet], extent: Extent) -> None:
        super().__init__(sets)
        self._extent = extent
        self._listed: Materialized | None = None

    def compact(self) -> list[RowSet]:
        return [each.compact(size) for each, size in zip(self.sets, self._extent.sizes, strict=True)]

    def others(self) -> Members:
        return materialize(~self, self._extent)

    def listed(self) -> Materialized:
        """The same rows, as a list in each part where they are few."""
        if self._listed is None:
            sized = zip(self.sets, self._extent.sizes, strict=True)
            self._listed = Materialized(
                [bits.compact(size * 128 // ROWS_FOR_A_CANDIDATE) for bits, size in sized]
            )
        return self._listed

    def overlaps(self, sets: Sets) -> NDArray[np.int64]:
        """How many of its rows are in each of these sets, whose rows must ascend."""
        extent, counter = self._extent, array("q", [0])
        found = np.zeros((sets.count, extent.parts), np.int64)
        arguments = (
            sets.address,
            sets.count,
            self.address,
            self.listed().address,
            extent.address,
            extent.parts,
            address_of(found),
        )
        kernels.on_every_core(
            lambda: kernels.count_overlaps(counter.buffer_info()[0], *arguments),
            _threads(extent, sets.count),
        )
        return np.asarray(found.sum(axis=1))

    def count_each(self, selections: Sequence[Selection]) -> list[int]:
        """How many of its rows each selects."""
        lone = [
            each for each in selections if isinstance(each, Sets) and each.count == 1 and each.reach < inf
        ]
        if len(lone) <= _FEW_COUNTS:
            return count([all_of([each, self]) for each in selections], self._extent)
        table = array("q", b"".join([string_at(each.address, 16 * self._extent.parts) for each in lone]))
        overlaps = self.overlaps(Sets(table.buffer_info()[0], len(lone), inf, table))
        counts: dict[Selection, int] = dict(zip(lone, overlaps.tolist(), strict=True))
        others = [each for each in selections if each not in counts]
        counts |= zip(others, self.count_each(others), strict=True)
        return [counts[each] for each in selections]


def count(selections: Sequence[Selection], extent: Extent) -> list[int]:
    program, parts = Program(extent), extent.parts
    for each in selections:
        program.add_result(_COUNT, each)
    if len(selections) == 1:
        program.narrow(selections[0])
    found = program.run()
    return [sum(found[place * parts : (place + 1) * parts]) for place in range(len(selections))]


def materialize(selection: Selection, extent: Extent) -> Members:
    program = Program(extent)
    program.add_result(_STORE, selection)
    outputs = [np.empty(rowsets.words_for(size), np.uint64) for size in extent.sizes]
    table = table_of([RowSet(each, 0) for each in outputs])
    return Members(list(map(RowSet, outputs, program.run(table.buffer_info()[0]))), extent)


class Program:
    """Instructions for `kernels.evaluate`. Each value is numbered by the instruction that makes it."""

    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self._steps: list[
            tuple[int, Sequence[int], Sequence[int]]
        ] = []  # a code, values read, other arguments
        self._values: dict[Selection, int] = {}
        self._loaded: list[Sets] = []
        self._first: Sequence[int] = ()
        self._results = 0

    def add_result(self, code: int, selection: Selection) -> None:
        is_inverted = type(selection) is Complement
        inside = ~selection if is_inverted else selection
        is_new_union = type(inside) is Union and inside not in self._values
        operands = self._operands(inside) if is_new_union else [self._value(inside)] * OPERANDS  # type: ignore[arg-type]
        self._steps.append((code, operands, (is_inverted, self._results)))
        self._results += 1

    def narrow(self, result: Selection) -> None:
        """If the only result lies within a few listed rows, those are looked up in the other sets."""
        outside = ~result
        bounds = [~each for each in (outside.operands if type(outside) is Union else [outside])]
        fewest = min((each for each in bounds if isinstance(each, Sets)), key=_reach, default=None)
        if fewest is None or any(each.reach == inf for each in self._loaded):
            return
        lookups = fewest.reach * (sum([each.count for each in self._loaded]) - fewest.count)
        if lookups * ROWS_FOR_A_CANDIDATE <= self._extent.total * len(self._loaded):
            self._first = (_NARROW, fewest.address, fewest.count, 0, 0, 0, 0)

    def run(self, outputs: int = 0) -> array[int]:
        """The size of each result in each part."""
        extent = self._extent
        results = array("q", bytes(8 * self._results * extent.parts))
        instructions, registers = self._assemble()
        length = len(self._steps) + bool(self._first)
        header = (
            0,
            extent.parts,
            extent.address,
            registers,
            extent.words,
            length,
            outputs,
            results.buffer_info()[0],
        )
        program = array("q", [*header, *instructions])
        words = extent.words * (registers // extent.words + registers + 3)

        def work() -> None:
            scratch, address = _scratch(words)
            kernels.evaluate(program.buffer_info()[0], address)
            del scratch

        kernels.on_every_core(work, 1 if self._first else _threads(extent, length))
        return results

    def _value(self, selection: Selection) -> int:
        if type(selection) is Complement:
            return ~self._value(selection.inside)
        value = self._values.get(selection)
        if value is None:
            if isinstance(selection, Sets):
                self._loaded.append(selection)
                self._steps.append((_LOAD, (), (selection.address, selection.count)))
            else:
                self._steps.append((_UNITE, self._operands(selection), ()))  # type: ignore[arg-type]
            value = self._values[selection] = len(self._steps) - 1
        return value

    def _operands(self, union: Union) -> list[int]:
        """As many values as an instruction takes, with the same union. Uniting them early frees registers."""
        values: list[int] = []
        for each in union.operands:
            if len(values) == OPERANDS:
                self._steps.append((_UNITE, values, ()))
                values = [len(self._steps) - 1]
            values.append(self._value(each))
        return values + values[:1] * (OPERANDS - len(values))

    def _assemble(self) -> tuple[list[int], int]:
        """Gives each value a register, which is used again after its last reader. Works from the end."""
        registers: dict[int, int] = {}
        free: list[int] = []
        backwards: list[Sequence[int]] = []
        for value in reversed(range(len(self._steps))):
            code, operands, arguments = self._steps[value]
            read = []
            for operand in operands:
                own = operand if operand >= 0 else ~operand
                if own not in registers:
                    registers[own] = free.pop() if free else len(registers)
                read.append(registers[own] if operand >= 0 else ~registers[own])
            if code in (_LOAD, _UNITE):
                free.append(written := registers.pop(value))
                backwards.append((code, *read, *arguments, written, 0, 0, 0)[:7])
            else:
                backwards.append((code, *read, *arguments))
        return [word for each in (self._first, *reversed(backwards)) for word in each], len(free)


def _threads(extent: Extent, passes: int) -> int:
    return min(extent.parts, extent.total * passes // _ROWS_FOR_A_THREAD + 1)


def _reach(sets: Sets) -> float:
    return sets.reach


def _scratch(words: int) -> tuple[NDArray[np.uint64], int]:
    """Memory for this thread's registers, and its address. Keeping it saves the system mapping it again."""
    if words > _KEPT_SCRATCH_WORDS:
        return (memory := np.empty(words, np.uint64)), address_of(memory)
    if not hasattr(_thread, "scratch"):
        _thread.scratch = (memory := np.empty(_KEPT_SCRATCH_WORDS, np.uint64)), address_of(memory)
    kept: tuple[NDArray[np.uint64], int] = _thread.scratch
    return kept
