"""Plays the person in another terminal."""

import json


def waiting(box):
    return [json.loads(line) for line in box.remit("approve", "--json").stdout.splitlines()]


def next_question(box):
    (question,) = box.wait_until(lambda: waiting(box), "a question")
    return question


def live_runs(box):
    return [json.loads(line) for line in box.remit("ps", "--json").stdout.splitlines()]
