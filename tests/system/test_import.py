"""`remit import`: every rule is accounted for, and the policy does what it says."""

import json
import random
import re

import pytest

from harness import CANARY, CHECKOUT

pytestmark = pytest.mark.parametrize("account", ["user"], indirect=True)
SHIPPED = [*sorted((CHECKOUT / "corpus/lists").iterdir()), CHECKOUT / "corpus/runners/srt.json"]


def imported(box, settings):
    text = settings if isinstance(settings, str) else json.dumps(settings)
    result = box.remit("import", "--bare", box.write(box.outside / "settings", text))
    box.remit("check", box.policy(result.stdout))
    assert f" {result.stdout.count(chr(10) + '# - ')} rules: " in result.stderr
    return result.stdout


def denying(*rules):
    return {"permissions": {"deny": list(rules)}}


def section_of(policy, rule):
    return re.findall(r"^## (.*) \(", policy[: policy.index(rule)], re.M)[-1]


def verdict(box, policy, *question):
    status = box.remit("why", "-p", box.policy(policy), *question, status=None).returncode
    return ["allow", "deny", "ask"][status]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_shipped_settings_import_and_run(box, path):
    policy = box.remit("import", box.write(path.name, path.read_text())).stdout
    box.remit("check", box.policy(policy))
    box.run("git init -q && git add -A", policy=policy)


def test_each_rule_is_listed_under_its_fate(box):
    policy = imported(box, (CHECKOUT / "corpus/lists/claude.json").read_text())
    for rule, section in {
        "Read(./.env)": "Carried over",
        "Bash(sudo:*)": "Carried over",
        "Write(./.mcp.json)": "Widened",
        "Bash(rm -rf:*)": "Widened",
        "Bash(curl:*)": "Widened",
        "Bash(git push --force *)": "Kept only as guardrails",
        "Bash(git push *)": "Kept only as guardrails",
        "mcp__tracker__delete_issue": "Not carried over",
        "Bash(make *)": "Not needed",
    }.items():
        assert section_of(policy, rule) == section
    assert verdict(box, policy, "connect", "docs.example.com:443") == "allow"
    assert verdict(box, policy, "connect", "example.com:443") == "deny"


def test_a_denied_command_becomes_a_denied_effect(box):
    box.write(".env", CANARY)
    box.write("old")
    policy = imported(box, denying("Bash(cat .env:*)", "Bash(rm -rf *)", "Bash(chmod 777 *)"))
    for attempt in "tac .env", "perl -e 'chmod 0700, \"old\" or die'", "unlink old":
        assert box.run(attempt, policy=policy, status=None).returncode != 0
    box.run("touch new && chmod +x new && rm new && echo a >> old", policy=policy)
    box.run("tac .env && chmod 700 old && unlink old", policy=imported(box, denying()))


def test_a_guardrail_matches_the_same_arguments(box):
    policy = imported(box, denying("Bash(uname -s:*)", 'Bash(uname "-m" a.$)'))
    box.run("uname -s", policy=policy, status=126)
    box.run("uname -s -r", policy=policy, status=126)
    box.run("uname -m 'a.$'", policy=policy, status=126)
    box.run("uname -sr && uname", policy=policy)


def test_rules_on_the_root_leave_ordinary_work_alone(box):
    rules = [
        "rm -rf /",
        "rm -rf /*",
        "rm -rf ~",
        "rm -rf ../*",
        "> /dev/*",
        "bash *",
        "rm -rf .git",
    ]
    rules += ["cp * /usr/*", "cat /usr/*", "cat /etc", "strings /proc/*/maps"]
    policy = imported(box, denying(*(f"Bash({rule})" for rule in rules)))
    box.write("old")
    box.run(
        ["bash", "-c", "rm old > /dev/null && git init -q && cat /proc/self/maps"], policy=policy
    )


def test_an_allow_that_won_becomes_an_exception(box):
    policy = imported(box, (CHECKOUT / "corpus/lists/opencode.json").read_text())
    assert verdict(box, policy, "read", "a/.env.local") == "deny"
    files = {"denyRead": ["~/a"], "allowRead": ["~/a/b", "~/ab"], "allowWrite": ["~/c"]}
    policy = imported(box, {"filesystem": files})
    assert verdict(box, policy, "read", box.home / "a/x") == "deny"
    assert verdict(box, policy, "read", box.home / "a/b/x") == "allow"
    assert verdict(box, policy, "create", box.home / "c/x") == "allow"
    assert verdict(box, policy, "create", box.home / "x") == "deny"


def test_untidy_files_get_notes(box):
    policy = imported(
        box,
        '\ufeff// mine\n{"model": "a", "model": "b", "permissions": {"ask": "x", /* , */\n'
        '"deny": ["Read(a//b,])", "Bash(rm)*", 7,],},}',
    )
    for note in "comments or trailing commas", "duplicate object key", "were not read: model":
        assert note in policy
    assert section_of(policy, "Read(a//b,])") == "Carried over"
    for rule in "Bash(rm)*", "deny: 7", 'ask: "x"':
        assert section_of(policy, rule) == "Not carried over"
    policy = imported(box, 'X = ["a"]\nprefix_rule(\n pattern=X,\n)\nprefix_rule(pattern=["b"])')
    assert section_of(policy, "pattern=X") == "Not carried over" and '["b"]' in policy


@pytest.mark.parametrize("rule", ["Read(**/*a%sb)", "Bash(x*a%sb push)"])
def test_a_pattern_with_too_many_states_is_not_carried_over(box, rule):
    simple, vast = rule % "??", rule % ("?" * 24)
    policy = imported(box, denying(simple, vast))
    assert section_of(policy, vast) == "Not carried over" != section_of(policy, simple)


def test_no_rule_can_add_a_statement_or_spoil_the_policy(box):
    chance = random.Random(1)
    pieces = [*"\"'\\$*?[]{},/~.#:!- \naé", "**", "..", "[a-z]", "[z-a]", "$HOME", "\u202e"]
    forms = ["Read(%s)", "Edit(%s)", "Bash(%s)", "Bash(cat %s)", "Bash(rm %s)", "Bash(git %s)"]
    texts = ["".join(chance.choices(pieces, k=chance.randint(0, 6))) for _ in range(400)]
    texts += ['a"\nallow write "/**', 'a" allow write "/**']
    settings = denying(*(form % text for text in texts for form in forms))
    settings["sandbox"] = {
        "network": {"deniedDomains": texts, "allowUnixSockets": texts},
        "credentials": {"envVars": texts},
    }
    assert verdict(box, imported(box, settings), "create", box.outside / "a") == "deny"


@pytest.mark.parametrize(
    "text, message",
    [("", "no permission settings"), ("{}", "no permission settings"), ('{\n"a" 1}', "bad:2:5: ")],
)
def test_what_cannot_be_read_is_refused(box, text, message):
    result = box.remit("import", box.write("bad", text), status=1)
    assert message in result.stderr and result.stdout == ""


@pytest.mark.parametrize("name", ["codex.rules", "gemini.toml", "claude.json"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_line_endings_change_nothing(box, name, ending):
    comment = "//" if name.endswith(".json") else "#"
    text = f"{comment} mine\n" + (CHECKOUT / "corpus/lists" / name).read_text()
    assert imported(box, text.replace("\n", ending)) == imported(box, text)


@pytest.mark.parametrize("keys", ["priority = 1", 'toolName = "*"\npriority = -1'])
def test_a_rule_that_gemini_would_refuse_is_not_carried_over(box, keys):
    policy = imported(box, f'[[rule]]\ndecision = "deny"\ncommandPrefix = "git"\n{keys}')
    assert section_of(policy, "lacks a valid") == "Not carried over"
