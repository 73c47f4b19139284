import os

import pytest

from eran_driver.errors import InputError
from eran_driver.plumbing.writing import drafted, locked, replacing, write_bytes, write_text
from tests.plumbing.support import contents, full_disk


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    return path


def test_a_write_that_fails_halfway_leaves_the_old_file_and_no_draft(old):
    with pytest.raises(InputError, match=r"model\.npz: cannot be written"), full_disk(500):
        write_bytes(old, bytes(1000))
    assert contents(old.parent) == {old: b"old"}


def test_an_interrupt_leaves_the_old_file_and_no_draft(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert contents(old.parent) == {old: b"old"}


def test_a_draft_has_the_suffix_and_shows_only_when_whole(old):
    with drafted(old) as draft:
        draft.write_bytes(b"new")
        assert (draft.suffix, old.read_bytes()) == (".npz", b"old")
    assert contents(old.parent) == {old: b"new"}


def test_links_and_permissions_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    write_text(link, "é\r\n")
    assert link.is_symlink() and old.read_bytes() == "é\r\n".encode()
    assert old.stat().st_mode & 0o777 == 0o600


def test_the_longest_name_can_be_written(tmp_path):
    write_text(tmp_path / ("n" * 255), "new")
    assert list(contents(tmp_path).values()) == [b"new"]


def test_a_pipe_and_an_open_descriptor_are_written_in_place(old):
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe, old.open("ab") as file:
        for descriptor in (writer, file.fileno()):
            write_text(f"/dev/fd/{descriptor}", "er")
        os.close(writer)
        assert (pipe.read(), old.read_bytes()) == (b"er", b"older")


@pytest.mark.parametrize("name", [".", "absent/file"])
def test_a_bad_path_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{tmp_path / name}: cannot be written"):
        write_text(tmp_path / name, "")


def test_one_run_holds_a_folder_at_a_time(tmp_path):
    path = tmp_path / "lock"
    with locked(path), pytest.raises(InputError, match="another run"), locked(path):
        pass
    with locked(path) as file:
        assert file.writable()
