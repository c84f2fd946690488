"""Outside a run, `remit why --last` counts every denial, however the log stores them."""

import json

from harness import CANARY
from network_fixtures import as_user

pytestmark = as_user


def test_a_flood_is_counted_in_full(box):
    too_long_to_list = "/".join(["d" * 200] * 6) + "/.env"
    for name in [".env", ".env.local", too_long_to_list]:
        box.write(name, CANARY)
    flood = f"for i in $(seq 150); do true <.env; true <.env; true <{too_long_to_list}; done"
    box.run(f"{{ {flood}; true <.env.local; }} 2>/dev/null; true")

    listed = map(json.loads, box.remit("why", "--last", "--json").stdout.splitlines())
    times = {each["path"]: each["times"] for each in listed}
    assert times[f"{box.workspace}/.env"] == 300
    assert times[f"{box.workspace}/.env.local"] == 1
    assert [count for path, count in times.items() if path.endswith("...")] == [150]
    assert "/.env (300 times)\n" in box.remit("why", "--last").stdout
