"""Turns users' text into identifiers and comments that are valid in C, C++ and SCL alike."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from anyascii import anyascii

from codegen.errors import InputError
from codegen.plc.names import is_reserved as is_reserved_in_scl
from codegen.program.program import Program
from codegen.program.signals import Signal

LONGEST_NAME = 64
LONGEST_IDENTIFIER = 40

_PLAIN = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")
_C_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
"""
_C_MACROS = """
    assert complex errno far i386 imaginary interface linux main math_errhandling mips near noreturn
    offsetof sparc stderr stdin stdout sun unix
"""
_OUR_WORDS = "argument checksum core i in j out parameters reset result state status"
_RESERVED = frozenset(f"{_C_KEYWORDS} {_C_MACROS} {_OUR_WORDS}".split())
_PUBLIC_SUFFIXES = ("inputs", "outputs", "parameters", "state", "init", "step")

_HEADER_NAMES = """
    alloca assert complex ctype endian errno features fenv float inttypes iso646 limits locale math
    memory sched setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib
    stdnoreturn string strings tgmath threads time uchar unistd wchar wctype
"""
_DEVICE_NAMES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def check_name(name: str) -> str:
    """Refuses a program name that cannot prefix the symbols, blocks and files."""
    if not _PLAIN.fullmatch(name) or len(name) > LONGEST_NAME:
        raise InputError(
            f"the name {name!r} cannot be used in code: start with a letter, and use at most "
            f"{LONGEST_NAME} letters, digits and single inner underscores"
        )
    if name.lower() in _HEADER_NAMES.split():
        clash = f"{name}.h would hide the C library's header"
    elif _DEVICE_NAMES.fullmatch(name.lower()):
        clash = "Windows allows no file of that name"
    else:
        return name
    raise InputError(f"the name {name!r} cannot be used: {clash}. Try '{name}_model'")


def comment(text: str) -> str:
    """One line of ASCII that cannot end, open or continue a comment in any of our languages."""
    line = anyascii(" ".join(text.split()))
    line = re.sub(r"[^ -~]|\\", "_", line)
    return re.sub(r"(?<=[/(])(?=[*/])|(?<=\*)(?=[/)])|(?<=\?)(?=\?)", " ", line)


def stem(text: str, fallback: str = "value") -> str:
    """The letters and digits of the text, as the start of an identifier."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    word = "_".join(re.findall("[A-Za-z0-9]+", letters))
    if not word[:1].isalpha():
        word = f"{fallback}_{word}"
    word = word[:LONGEST_IDENTIFIER].rstrip("_")
    # Names in capitals belong to macros, which any header may define.
    return word.lower() if word.isupper() and len(word) > 1 else word


class Namespace:
    """Hands out identifiers that differ even where case is ignored."""

    def __init__(self, taken: Iterable[str] = (), prefix: str | None = None) -> None:
        """No identifier will start with `prefix` and an underscore, as the C's own names do."""
        self._taken = {name.lower() for name in taken}
        self._prefix = f"{prefix}_".lower() if prefix else None

    def claim(self, text: str, fallback: str = "value") -> str:
        word = stem(text, fallback)
        if word.lower() in _RESERVED or is_reserved_in_scl(word) or word.endswith("_t"):
            word = f"{word}_{fallback}"
        if self._prefix and f"{word}_".lower().startswith(self._prefix):
            word = f"{'a' if self._prefix.startswith('t') else 'the'}_{word}"
        name, number = word, 1
        while name.lower() in self._taken:
            number += 1
            name = f"{word}_{number}"
        self._taken.add(name.lower())
        return name


@dataclass(frozen=True)
class Port:
    """A signal with its identifier, which is the same in every language."""

    signal: Signal
    identifier: str

    @property
    def default(self) -> int:
        return self.signal.default


@dataclass(frozen=True)
class Interface:
    """The identifiers that a user's own code sees. They depend on the names alone."""

    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    parameters: tuple[Port, ...]
    states: tuple[Port, ...]
    flags: tuple[str, ...]

    @classmethod
    def of(cls, program: Program) -> "Interface":
        names = Namespace(_public_symbols(program.name))

        def ports(signals: Iterable[Signal], kind: str) -> tuple[Port, ...]:
            return tuple(Port(signal, names.claim(signal.name, kind)) for signal in signals)

        flag_names = Namespace()
        return cls(
            check_name(program.name),
            ports(program.inputs, "input"),
            ports(program.outputs, "output"),
            ports(program.parameters, "parameter"),
            ports(program.states, "state"),
            tuple(flag_names.claim(flag, "flag") for flag in program.flags),
        )

    def namespace(self) -> Namespace:
        """For the inner names, which must avoid all of these."""
        ports = (*self.inputs, *self.outputs, *self.parameters, *self.states)
        return Namespace(
            [*_public_symbols(self.name), *(port.identifier for port in ports)], self.name
        )


def _public_symbols(name: str) -> list[str]:
    return [f"{name}_{suffix}" for suffix in _PUBLIC_SUFFIXES]
