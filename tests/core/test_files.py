import os
import stat

import pytest

from ermlab.core.files import check_output, write_file

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Modes, links and pipes are POSIX's.")


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "f").touch(0o600)
    write_file(tmp_path / "f", b"new")
    assert stat.S_IMODE((tmp_path / "f").stat().st_mode) == 0o600


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("f")
    write_file(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "f").read_bytes() == b"new"


def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    check_output(tmp_path / "pipe")
    write_file(tmp_path / "pipe", b"new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)
