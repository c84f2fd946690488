"""Fills in the man pages, completions and Vim syntax, from the program and its presets.

usage: generate.py REMIT PRESETS OUTPUT-FOLDER TEMPLATE...

A template is named as its output, with .in added, and asks for a part as @PART@.
"""

import re
import subprocess
import sys
from pathlib import Path

import shells
import usage


def roff(text: str) -> str:
    text = text.replace("\\", r"\e")
    text = re.sub(
        r"(?<![\w-])--?\w[\w-]*|(?<!\S)--?(?!\S)", lambda m: m[0].replace("-", r"\-"), text
    )
    return r"\&" + re.sub(r"`(.*?)`", r"\\fB\1\\fR", text)


def roff_form(form: str) -> str:
    """What is typed as it stands is bold, and what stands for something is italic."""

    def set_word(word: re.Match[str]) -> str:
        return rf"\f{'I' if word[0].isupper() else 'B'}{word[0]}\fR".replace("-", r"\-")

    return re.sub(r"[\w-]+", set_word, form)


def manual_section(command: usage.Command) -> list[str]:
    lines = [f".SS {command.name}", "\n.br\n".join(map(roff_form, command.forms))]
    for paragraph in command.paragraphs:
        lines += [".PP", roff(paragraph)]
    for option in command.options:
        if option.help:
            tag = f"{', '.join(option.spellings)} {option.value}".strip()
            lines += [".TP", roff_form(tag), roff(option.help)]
    return lines


def first_sentence(preset: Path) -> str:
    comment = re.match(r"(#.*\n)+", preset.read_text(encoding="utf-8"))
    if not comment:
        raise ValueError(f"{preset} must start with a comment that says what it is for")
    return re.split(r"(?<=\.) ", " ".join(comment[0].replace("#", "").split()))[0]


def make_parts(program: str, presets: list[Path]) -> dict[str, str]:
    root = usage.read(program, ["remit"])
    leaves = [command for command in root.walk() if not command.commands]
    return {
        "VERSION": subprocess.check_output([program, "--version"], text=True).strip(),
        "COMMANDS": "\n".join(line for command in leaves for line in manual_section(command)),
        "PRESET_NAMES": " ".join(preset.stem for preset in presets),
        "PRESETS": "\n".join(
            f".TP\n{roff_form(preset.stem)}\n{roff(first_sentence(preset))}" for preset in presets
        ),
        "BASH": shells.bash(root),
        "ZSH": shells.zsh(root),
        "FISH": shells.fish(root),
    }


def main() -> None:
    program, presets, folder, *templates = sys.argv[1:]
    parts = make_parts(program, sorted(Path(presets).glob("*.pol")))
    for template in map(Path, templates):
        text = re.sub(r"@([A-Z_]+)@", lambda m: parts[m[1]], template.read_text(encoding="utf-8"))
        Path(folder, template.stem).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
