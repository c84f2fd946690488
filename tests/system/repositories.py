"""What the tests of git and of other real programs share."""

ADD_SUBMODULE = "git -c protocol.file.allow=always submodule add"


def make_repository(box, folder="."):
    """Commits a README, and whatever else FOLDER holds, from outside any run."""
    box.write(f"{folder}/README", "hello\n")
    box.unconfined("git init && git add -A && git commit -m first", cwd=box.workspace / folder)


def denials(box):
    return sorted({(record["op"], record["path"]) for record in box.records(verdict="deny")})


def run_undisturbed(box, command, **how):
    """Runs COMMAND confined; it must succeed without a single denial."""
    result = box.run(command, **how)
    assert denials(box) == [], result.stderr
    return result
