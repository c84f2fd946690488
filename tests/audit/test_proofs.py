"""What prove prints, checked with RFC 9162's own procedures and nothing of remit's."""

from base64 import b64decode
from hashlib import sha256


def node(left, right):
    return sha256(b"\1" + left + right).digest()


def head(note):
    _, size, root = note.split(b"\n")[:3]
    return int(size), b64decode(root)


def climb(index, last, start, path):
    """Sections 2.1.3.2 and 2.1.4.2: the roots of the tree that ends at START, and of all."""
    old = new = start
    for sibling in path:
        assert last > 0
        if index & 1 or index == last:
            old, new = node(sibling, old), node(sibling, new)
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            new = node(new, sibling)
        index, last = index >> 1, last >> 1
    assert last == 0
    return old, new


def split_proof(text, header):
    lines, note = text.split(b"\n\n", 1)
    assert lines.split(b"\n")[: len(header)] == header
    count = len(header)
    return [b64decode(line) for line in lines.split(b"\n")[count:]], note


def test_every_record_is_proved(log):
    for count in range(4):
        log.record(*(f"/{i}" for i in range(count)))
        latest = log.output("checkpoint")
        size, root = head(latest)
        for seq in range(size):
            header = [b"c2sp.org/tlog-proof@v1", b"index %d" % seq]
            path, note = split_proof(log.output("prove", seq), header)
            entry = log.output("prove", seq, "--record")
            assert note == latest and entry.startswith(b"remit_record=1\0seq=%d\0" % seq)
            assert climb(seq, size - 1, sha256(b"\0" + entry).digest(), path)[1] == root
    assert "no record 14" in log.failure("prove", 14)
    assert "not a record's number" in log.failure("prove", "1x", status=2)


def test_every_earlier_checkpoint_is_extended(log):
    earlier = []
    for count in [0, 0, 1, 3, 2, 0, 9]:
        log.record(*(f"/{i}" for i in range(count)))
        for old_note in earlier:
            old_size, old_root = head(old_note)
            proof = log.output("prove", "--since", "-", input=old_note)
            path, note = split_proof(proof, [b"old %d" % old_size])
            if old_size & (old_size - 1) == 0:
                path.insert(0, old_root)
            index, last = old_size - 1, head(note)[0] - 1
            while index & 1:
                index, last = index >> 1, last >> 1
            assert climb(index, last, path[0], path[1:]) == (old_root, head(note)[1])
        earlier.append(log.output("checkpoint"))


def test_public_key_names_the_checkpoints_signer(log):
    log.record()
    name, key_id, key = log.output("checkpoint", "--public-key").strip().split(b"+", 2)
    origin, _, _, blank, signature = log.output("checkpoint").splitlines()
    dash, signer, blob = signature.split(b" ")
    assert (origin, blank, dash.decode(), signer) == (name, b"", "\u2014", name)
    assert sha256(name + b"\n" + b64decode(key)).digest()[:4] == b64decode(blob)[:4]
    assert b64decode(blob)[:4].hex() == key_id.decode()
