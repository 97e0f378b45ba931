import os
import socket
import sys
import threading

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.host import commands, files, network, private
from scalewatch.host.deadline import within
from scalewatch.host.text import decode, sanitize
from scalewatch.model.addresses import split_address
from scalewatch.model.errors import SourceError
from tests.lab.wait import until


@given(st.text(st.sampled_from("\x1b[]0;m\x07\x9b\x9d\u202e\udcff\n\\a") | st.characters()))
def test_cleaned_text_has_no_controls(text):
    cleaned = sanitize(text)
    assert not any(ord(c) < 32 or 127 <= ord(c) < 160 or c in "\u202e\udcff" for c in cleaned)


def test_escape_sequences_go_whole():
    assert sanitize("\x1b[31mred\x1b[0m \x1b]0;title\x07[/b]\ttab") == "red [/b] tab"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding(encoding):
    assert decode("\ufeffgrace = 5 µs".encode(encoding)) == "grace = 5 µs"


@given(st.text("tcp:/[]1.a-@ ", max_size=16))
def test_any_address_is_split_or_refused(text):
    try:
        _, host, port = split_address(text)
    except ValueError:
        return
    assert host
    assert not set(host) & set("/@ ")
    assert port is None or 0 < port < 65536


def test_a_command_that_overruns_is_ended_with_its_children(tmp_path):
    mark = tmp_path / "pid"
    with pytest.raises(SourceError, match=r"sh did not answer within 0\.5 s"):
        commands.run(["sh", "-c", f"sleep 60 & echo $! > {mark}; wait"], 0.5)

    def has_ended():
        try:
            return psutil.Process(int(mark.read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(has_ended, 10)


def test_a_command_gets_its_input_and_may_print_anything_up_to_the_limit():
    assert commands.run(["cat"], 30, stdin=b"\xff" * 300_000).stdout == "\ufffd" * 300_000
    with pytest.raises(SourceError, match="limit of 1 MiB"):
        commands.run(["cat", "/dev/zero"], 30, limit_bytes=1 << 20)
    with pytest.raises(SourceError, match="absent-program is not on PATH"):
        commands.run(["absent-program"], 30)


def test_a_stuck_call_is_not_repeated():
    gate, calls = threading.Event(), []
    for said in ("took over", "still not answering"):
        with pytest.raises(SourceError, match=said):
            within(0.05, "touching a mount", lambda: calls.append(1) or gate.wait())
    gate.set()
    assert len(calls) <= 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_huge_log_gives_its_two_ends(tmp_path, encoding):
    path = tmp_path / "log"
    with open(path, "wb") as file:
        file.write(("first\r\n" + "filler\r\n" * 9000).encode(encoding))
        file.seek(8 << 30)
        file.write(("filler\r\n" * 40_000 + "last\r\n").encode(encoding).removeprefix(b"\xff\xfe"))
    log = files.read_log(str(path))
    lines = log.text.splitlines()
    assert (lines[0], lines[-1]) == ("first", "last")
    assert files.CUT_MARK in lines
    assert files.read_log(str(path), log.signature) is None


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SourceError, match="a pipe or device"):
        files.read_log(str(tmp_path / "pipe"))


@pytest.mark.skipif(sys.platform != "linux", reason="the socket table is Linux's")
def test_a_refusal_on_loopback_is_only_a_private_proof():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        with pytest.raises(SourceError) as raised:
            network.connect("127.0.0.1", port, 5)
        assert raised.value.kind == "no-private-listener"
        held.listen()
        assert network.missing_listener("127.0.0.1", port) is None


def test_a_folder_that_others_could_have_changed_is_refused(tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    (tmp_path / "link").symlink_to(tmp_path)
    for name in ("open", "link"):
        with pytest.raises(SourceError):
            private.claim_folder(str(tmp_path / name))


def test_a_half_written_line_does_not_swallow_the_next(tmp_path):
    (tmp_path / "log").write_text('{"half')
    private.append_lines(str(tmp_path / "log"), ["{}"])
    assert (tmp_path / "log").read_text() == '{"half\n{}\n'
