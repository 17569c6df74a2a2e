import errno
import subprocess
import sys

import pytest

from vidchorus.files import replacing

KILLED = """
import os, sys
from vidchorus.files import replacing
with replacing(sys.argv[1]) as partial:
    partial.write_text("half")
    os._exit(9)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
def test_a_killed_writers_file_is_swept_but_a_live_ones_is_not(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    (tmp_path / ".partial-notes").write_text("mine")
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.txt"], check=False)
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["half", "mine", "old"]
    with replacing(tmp_path / "b.txt") as live:
        live.write_text("b")
        with replacing(tmp_path / "c.txt") as partial:
            partial.write_text("c")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["b", "c", "mine", "old"]


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="No space") as caught, replacing(path):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
