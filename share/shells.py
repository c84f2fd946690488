"""Each shell's table of commands and options. The templates in completions/ act on it."""

import re
import shlex

from usage import Command, Option

# A kind of value is one of these words, or a list of choices with a space after each.
KIND_OF_VALUE = {
    "CHECKPOINT": "file",
    "DIR": "dir",
    "ENGINE": "auto broker lsm ",
    "FILE": "file",
    "KEY": "file",
    "OUT": "file",
    "USER": "user",
}
KIND_OF_OPTION = {
    "--emit": "bundle bpf seccomp ",
    "--op": "read write create modify delete attr rename link close exec connect listen ",
    "--path": "file",
    "--policy": "policy",
    "--trust": "text",
    "--verdict": "allow ask deny ",
}
KIND_OF_OPERAND = {
    "remit check": "policy",
    "remit compile": "policy",
    "remit diff": "policy",
    "remit mcp": "pin ",
    "remit revoke": "live",
}


def value_kind(option: Option) -> str:
    return KIND_OF_OPTION.get(option.name, KIND_OF_VALUE.get(option.value, "text"))


def operand_kind(command: Command) -> str:
    """Choices are for the first operand, and files may follow."""
    if command.name in KIND_OF_OPERAND:
        return KIND_OF_OPERAND[command.name]
    usage = "\n".join(command.forms)
    if choices := re.findall(r"\[OPTION\]\.\.\. ([a-z|]+)", usage):
        return " ".join(choices).replace("|", " ") + " "
    operands = re.sub(r"-[a-z-]+ [A-Z]+|> FILE", "", usage)
    for word, kind in ("COMMAND", "command"), ("RUN", "run"), ("FILE|PATH", "file"):
        if re.search(word, operands):
            return kind
    return "text"


def options_of(command: Command) -> list[Option]:
    version = [Option("--version", help="Print the version")] if len(command.words) == 1 else []
    return [*command.options, Option("--help", help="Print the usage"), *version]


def bash(root: Command) -> str:
    rows = []
    for command in root.walk():
        options = options_of(command)
        entries = {
            "commands": " ".join(each.words[-1] for each in command.commands),
            "options": " ".join(option.name for option in options),
            "operand": "" if command.commands else operand_kind(command),
        }
        for option in options:
            entries.update({name: value_kind(option) for name in option.spellings if option.value})
        rows += [f"['{command.name}:{key}']='{text}'" for key, text in entries.items() if text]
    return "\n    ".join(rows)


def zsh_action(kind: str) -> str:
    return f"({kind.strip()})" if " " in kind else f"_remit_{kind}"


def zsh_specifications(command: Command) -> list[str]:
    specifications = []
    for option in options_of(command):
        help = re.sub(r"([][\\:])", r"\\\1", option.help)
        value = option.value.replace(":", r"\:")
        for name in option.spellings:
            joint = "" if not value else "=" if name == option.name else "+"
            takes = f":{value}:{zsh_action(value_kind(option))}" if value else ""
            specifications.append(f"{'*' if value else ''}{name}{joint}[{help}]{takes}")
    kind = operand_kind(command)
    if kind == "command":
        return [*specifications, "(-)1:command:_command_names -e", "*::argument:_normal"]
    if " " in kind:
        return [*specifications, f"1:operand:{zsh_action(kind)}", "*:operand:_files"]
    return [*specifications, f"*:operand:{zsh_action(kind)}"]


def zsh(root: Command) -> str:
    functions = []
    for command in root.walk():
        if command.commands:
            call = "_remit_choose $0"
            arguments = [f"{each.words[-1]}:{each.summary}" for each in command.commands]
            arguments += [f"{option.name}:{option.help}" for option in options_of(command)]
        else:
            call, arguments = "_arguments -s -S", zsh_specifications(command)
        body = " \\\n        ".join([call, *map(shlex.quote, arguments)])
        functions.append(f"_{'-'.join(command.words)}-words() {{\n    {body}\n}}")
    return "\n\n".join(functions)


def fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def fish_offer(kind: str) -> str:
    if kind == "file":
        return "-F"
    return "-f -a " + fish_quote(kind.strip() if " " in kind else f"(__remit_{kind})")


def fish_operands(command: Command) -> list[str]:
    if command.commands:
        return [f"-a {each.words[-1]} -d {fish_quote(each.summary)}" for each in command.commands]
    kind = operand_kind(command)
    if kind == "command":
        valued = [name for option in command.options if option.value for name in option.spellings]
        return [f"-a '(__remit_command {' '.join(valued)})'"]
    return [f"-F -a '{kind.strip()}'" if " " in kind else fish_offer(kind)]


def fish(root: Command) -> str:
    lines = []
    for command in root.walk():
        place = " ".join(["__remit_at" if command.commands else "__remit_in", *command.words[1:]])
        lines += [f"complete -c remit -n '{place}' {offer}" for offer in fish_operands(command)]
        for option in options_of(command):
            line = f"complete -c remit -n '{place}; and __remit_takes_options' -l {option.name[2:]}"
            line += f" -s {option.letter[1]}" if option.letter else ""
            line += f" -r {fish_offer(value_kind(option))}" if option.value else ""
            lines.append(f"{line} -d {fish_quote(option.help)}")
    return "\n".join(lines)
