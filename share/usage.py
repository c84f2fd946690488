"""Reads what a built remit says of its commands under --help."""

import dataclasses
import re
import subprocess
from collections.abc import Iterator

COMMAND_LINE = re.compile(r"  ([a-z]+) +(\S.*)")
OPTION_LINE = re.compile(r" +(?:(-\w), )?(--[a-z-]+)(?: ([A-Z][^a-z ]*))? +(\S.*)")


@dataclasses.dataclass
class Option:
    name: str
    letter: str = ""
    value: str = ""
    help: str = ""

    @property
    def spellings(self) -> list[str]:
        return [spelling for spelling in (self.letter, self.name) if spelling]


@dataclasses.dataclass
class Command:
    words: list[str]
    summary: str
    forms: list[str] = dataclasses.field(default_factory=list)
    paragraphs: list[str] = dataclasses.field(default_factory=list)
    options: list[Option] = dataclasses.field(default_factory=list)
    commands: list["Command"] = dataclasses.field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(self.words)

    def walk(self) -> Iterator["Command"]:
        yield self
        for command in self.commands:
            yield from command.walk()


def read_table(program: str, command: Command, lines: list[str]) -> None:
    for line in lines:
        if found := OPTION_LINE.fullmatch(line):
            letter, name, value, help = found.groups("")
            command.options.append(Option(name, letter, value, help))
        elif found := COMMAND_LINE.fullmatch(line):
            command.commands.append(read(program, [*command.words, found[1]], found[2]))
        elif command.options:
            command.options[-1].help += " " + line.strip()
        else:
            raise ValueError(f"{command.name} --help has a line of no known form: {line!r}")


def read(program: str, words: list[str], summary: str = "") -> Command:
    """WORDS start with "remit"."""
    text = subprocess.check_output([program, *words[1:], "--help"], text=True)
    usage, *blocks = text.removeprefix("Usage:").strip("\n").split("\n\n")
    command = Command(words, summary, [form.strip() for form in usage.split("\n")])
    for block in blocks:
        if block.startswith(" "):
            read_table(program, command, block.split("\n"))
        else:
            command.paragraphs.append(block.replace("\n", " "))

    described = {option.name for option in command.options}
    for name, value in re.findall(r"(--[a-z][a-z-]*)(?: ([A-Z]+))?", usage):
        if name not in described:
            described.add(name)
            command.options.append(Option(name, value=value))
    return command
