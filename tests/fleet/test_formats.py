"""What users keep: a stored example of each format still opens, and is still what gets written."""

import json

import msgspec
from support import ROOT

import panelore
from panelore.fleet.messages import Envelope, appending
from panelore.identity.address import Address

ADDRESSES = ROOT / "tests/formats/address-1.txt"
LOG = ROOT / "tests/formats/messages-1.jsonl"


def test_stored_addresses_open_whole():
    lines = ADDRESSES.read_text().splitlines()
    addresses = [Address.parse(line) for line in lines]
    assert addresses == [
        Address("%3", 4312, "5c1e09ab77d2", "/tmp/tmux-501/default"),
        Address("%12", 98001, "00ff10a0b3c4", "/home/dev/café app/~s:1"),
        Address(surface="5EA0FACE-0000-4000-8000-000000000001"),
    ]
    assert [str(address) for address in addresses] == lines


def test_the_stored_log_opens_whole():
    audit = panelore.audit_messages(LOG)
    assert audit.findings == ()
    assert [msgspec.structs.astuple(route)[:5] for route in audit.messages] == [
        ("41d0c7a9e2", "%3", "%4", None, "2026-03-02T09:15:00.250+00:00"),
        ("9f2c55b803", "%4", "%3", "41d0c7a9e2", "2026-03-02T09:15:01.250+00:00"),
        ("07be61f4dd", None, "%4", None, "2026-03-02T09:15:02.250+00:00"),
    ]


def test_a_log_is_still_written_as_the_stored_one(tmp_path):
    with appending(tmp_path / "log") as append:
        for line in LOG.read_text().splitlines():
            append(msgspec.convert(json.loads(line), Envelope))
    assert (tmp_path / "log").read_text() == LOG.read_text()
