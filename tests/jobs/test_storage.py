import errno
import json
from pathlib import Path

import pytest

from fcgym.jobs import StorageError, dump_stamped, parse_stamped, write_atomically


def test_a_reader_that_holds_a_file_as_on_windows_only_delays_the_writer(monkeypatch):
    in_use = PermissionError(errno.EACCES, "in use")
    in_use.winerror = 32
    replace, refusals = Path.replace, [in_use] * 3

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_atomically(Path("file"), b"new")
    assert Path("file").read_bytes() == b"new"

    monkeypatch.setattr("time.sleep", lambda _: None)
    refusals += [in_use, PermissionError(errno.EACCES, "for good")]
    with pytest.raises(PermissionError, match="for good"):
        write_atomically(Path("file"), b"newer")
    refusals += [in_use] * 99
    with pytest.raises(PermissionError, match="'file'"):
        write_atomically(Path("file"), b"newer")
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("file", b"new")]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("watch --agent solver --deal 1 --out game.gif", "game.gif"),
        ("watch --agent solver --deal 1 --out game.html", "game.html"),
        ("evaluate --agent solver --deals 1 --report", "report.html"),
        ("evaluate --agent solver --deals 1 --out results", "job.json"),
        ("dataset --deals 1 --ranks 5 --out data", "job.json"),
        ("puzzles --kind plan --count 1 --out plan.jsonl", "plan.jsonl.unfinished/job.json"),
    ],
)
def test_on_a_full_disk_each_command_names_its_file(cli, monkeypatch, command, name):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    code, _, errors = cli(*command.split())
    assert (code, f"{name}: No space left on device" in errors) == (1, True), errors


@pytest.mark.parametrize("kind", ["job", "evaluation", "sweep", "arrays", "run", "weights"])
def test_no_changed_byte_of_a_description_goes_unnoticed(kind):
    text = dump_stamped(kind, {"settings": {"seed": 1}, "rate": 0.5}).encode()
    whole = parse_stamped(text, kind, Path("file"))
    for index in range(len(text)):
        for bit in (1, 2, 3, 16, 128):
            changed = text[:index] + bytes([text[index] ^ bit]) + text[index + 1 :]
            try:
                content = parse_stamped(changed, kind, Path("file"))
            except StorageError:
                continue
            assert content == whole  # one kind of space for another


def test_a_kind_goes_up_through_its_own_chain_of_migrations(monkeypatch):
    from fcgym.jobs import formats

    first = dump_stamped("notes", {"steps": []})
    chain = tuple(lambda content, n=n: content["steps"].append(n) for n in (2, 3))
    monkeypatch.setitem(formats.MIGRATIONS, "notes", chain[:1])
    second = dump_stamped("notes", {"steps": []})
    monkeypatch.setitem(formats.MIGRATIONS, "notes", chain)
    assert [parse_stamped(t, "notes", Path("f"))["steps"] for t in (first, second)] == [[2, 3], [3]]
    assert [json.loads(dump_stamped(k, {}))["format_version"] for k in ("notes", "sweep")] == [3, 2]
