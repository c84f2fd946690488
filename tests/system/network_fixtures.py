"""What the network, HTTP and secret tests share."""

import json
import struct
import sys

import cloudpickle
import pytest

import servers
from harness import WORKSPACE_ONLY

cloudpickle.register_pickle_by_value(servers)
cloudpickle.register_pickle_by_value(sys.modules[__name__])

# The proxy is the same for every account, so most of its tests run once.
as_user = pytest.mark.parametrize("account", ["user"], indirect=True)


def under(*rules, options=(), **env):
    """How to start a run with these rules, in which the .test names lead to loopback."""
    return dict(
        policy=WORKSPACE_ONLY + "\n".join(rules), options=[*servers.PINS, *options], env=env
    )


def trusted_certificate(box):
    """A certificate for the test's servers that remit, and programs in the run, trust."""
    path = servers.make_certificate(box.workspace)
    box.env["SSL_CERT_FILE"] = str(path)
    return path


def network_records(box, op, **fields):
    """(verdict, path) of each record with this OP."""
    return [(record["verdict"], record["path"]) for record in box.records(op=op, **fields)]


def dns_query(name):
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack("!B2H", 0, 1, 1)


def dns_outcome(reply):
    """The result code and the number of answers."""
    _, flags, _, answers = struct.unpack_from("!4H", reply)
    return flags & 15, answers


def await_question(box):
    return json.loads(box.wait_until(lambda: box.remit("approve", "--json").stdout, "a question"))
