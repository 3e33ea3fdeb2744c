"""The lines that calls pass on x86-64, by single-stepping and binutils' reading of the line table."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
from pathlib import Path

TRACEME, PEEKTEXT, PEEKUSER, POKETEXT, POKEUSER, CONT, SINGLESTEP = 0, 1, 3, 4, 6, 7, 9
RIP, RSP = 16 * 8, 19 * 8  # offsets in struct user
INT3 = 0xCC

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4
ptrace.restype = ctypes.c_long


def output_of(*command: str | Path) -> list[list[str]]:
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split() for line in text.splitlines()]


def statements_by_address(program: Path, source: str) -> dict[int, list[int]]:
    statements: dict[int, list[int]] = {}
    for words in output_of("objdump", "--dwarf=decodedline", "--wide", program):
        if len(words) > 3 and Path(words[0]).name == source and words[1].isdigit() and words[-1] == "x":
            statements.setdefault(int(words[2], 16), []).append(int(words[1]))
    return statements


class Stepper:
    """Runs a program that is not position-independent."""

    def __init__(self, program: Path) -> None:
        self.pid = os.fork()
        if not self.pid:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            ptrace(TRACEME, 0, 0, 0)
            os.execv(program, [str(program)])
        os.waitpid(self.pid, 0)

    def resume(self, request: int) -> None:
        """Other signals than the trap are Go's requests to yield, which may be ignored."""
        while True:
            ptrace(request, self.pid, 0, 0)
            status = os.waitpid(self.pid, 0)[1]
            if not os.WIFSTOPPED(status):
                raise RuntimeError("the program ended before its last call")
            if os.WSTOPSIG(status) == signal.SIGTRAP:
                return

    def addresses_of_call(self, entry: int) -> list[int]:
        word = ptrace(PEEKTEXT, self.pid, entry, 0)
        ptrace(POKETEXT, self.pid, entry, word & ~0xFF | INT3)
        self.resume(CONT)
        ptrace(POKETEXT, self.pid, entry, word)
        ptrace(POKEUSER, self.pid, RIP, entry)
        caller = ptrace(PEEKTEXT, self.pid, ptrace(PEEKUSER, self.pid, RSP, 0), 0)
        addresses: list[int] = []
        while (address := ptrace(PEEKUSER, self.pid, RIP, 0)) != caller:
            addresses.append(address)
            self.resume(SINGLESTEP)
        return addresses

    def end(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)


def lines_of_calls(program: Path, source: str, called: list[str]) -> list[list[int]]:
    """`called` has the symbol of each call, in order."""
    entries = {words[2]: int(words[0], 16) for words in output_of("nm", program) if len(words) == 3}
    statements = statements_by_address(program, source)
    stepper = Stepper(program)
    try:
        return [[line for address in stepper.addresses_of_call(entries[name]) for line in statements.get(address, [])]
                for name in called]
    finally:
        stepper.end()
