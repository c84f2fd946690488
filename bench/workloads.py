"""What the benchmark runs. Inputs come from a fixed seed, so every machine gets the same bytes."""

import io
import random
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

C_FILES = 24
C_FUNCTIONS = 30
TREE_FILES = 8000
TREE_FILE_BYTES = 14_750  # On average: 118 MB in all.
NEEDLE = "needle"
HEADERS = "errno fcntl math pthread signal stdint stdio stdlib string sys/stat time unistd".split()

C_FUNCTION = """
int step_{file}_{index}(const char *text, char *out, size_t size)
{{
    uint64_t state = {seed}u;

    for (size_t i = 0; i < strlen(text); i++)
        state = text[i] % {modulus} ? state * 31 + text[i] : state >> 3 ^ strtoul(text + i, 0, 16);
    return snprintf(out, size, "%llu", (unsigned long long)state);
}}
"""

MAKEFILE = """
out/program: $(patsubst %.c,out/%.o,$(wildcard *.c))
\tgcc -o $@ $^
out/%.o: %.c
\tgcc -O2 -c -o $@ $<
"""


@dataclass(frozen=True)
class Workload:
    """COMMAND runs in a workspace that PREPARE has filled, and may write to its empty out/."""

    title: str
    command: list[str]
    prepare: Callable[[Path, float], None]
    # Given the workspace, the standard output and the scale: was the work really done?
    succeeded: Callable[[Path, str, float], bool]


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def write_c_project(workspace: Path, scale: float) -> None:
    rng = random.Random(1)
    includes = "".join(f"#include <{header}.h>\n" for header in HEADERS)
    for file in range(scaled(C_FILES, scale)):
        functions = [
            C_FUNCTION.format(file=file, index=index, seed=rng.getrandbits(31), modulus=index + 2)
            for index in range(C_FUNCTIONS)
        ]
        if file == 0:
            functions.append("int main(void) { return 0; }\n")
        (workspace / f"part{file}.c").write_text(includes + "".join(functions))
    (workspace / "Makefile").write_text(MAKEFILE)


def tree_files(scale: float) -> Iterator[tuple[str, bytes]]:
    """Text files, 40 to a folder, each with the needle on its last line."""
    rng = random.Random(1)
    for index in range(scaled(TREE_FILES, scale)):
        text = rng.randbytes(rng.randrange(TREE_FILE_BYTES) * 32 // 33).hex("\n", 16)
        name = f"tree/part{index // 400}/folder{index // 40}/file{index}.txt"
        yield name, f"{text}\n{NEEDLE}\n".encode()


def write_tree(workspace: Path, scale: float) -> None:
    for name, content in tree_files(scale):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(content)


def write_archive(workspace: Path, scale: float) -> None:
    with tarfile.open(workspace / "tree.tar", "w") as archive:
        for name, content in tree_files(scale):
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), 1_700_000_000
            archive.addfile(member, io.BytesIO(content))


def built(workspace: Path, _output: str, _scale: float) -> bool:
    return (workspace / "out/program").is_file()


def found_all(_workspace: Path, output: str, scale: float) -> bool:
    return output.count(NEEDLE) == scaled(TREE_FILES, scale)


def unpacked_all(workspace: Path, _output: str, scale: float) -> bool:
    sizes = [path.stat().st_size for path in workspace.glob("out/**/*.txt")]
    return len(sizes) == scaled(TREE_FILES, scale) and all(sizes)


WORKLOADS = {
    "start": Workload("Start `true`", ["true"], lambda *_: None, lambda *_: True),
    "build": Workload("C build, 24 files, `-j2`", ["make", "-s", "-j2"], write_c_project, built),
    "grep": Workload(
        "`grep -r`, 8,000 files", ["grep", "-r", NEEDLE, "tree"], write_tree, found_all
    ),
    "unpack": Workload(
        "Unpack 8,000 files, 118 MB",
        ["tar", "--no-same-owner", "--no-same-permissions", "-xf", "tree.tar", "-C", "out"],
        write_archive,
        unpacked_all,
    ),
}
