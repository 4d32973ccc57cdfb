"""Rules that the test suite itself keeps."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

# The events that Python raises just before it connects or looks a name up. Raising them sends nothing.
LEAVING = [
    ("socket.connect", None, ("192.0.2.1", 443)),
    ("socket.sendto", None, ("2001:db8::1", 53, 0, 0)),
    ("socket.getaddrinfo", b"provider.example", 443, 0, 0, 0),
]


@pytest.mark.parametrize("event", LEAVING)
def test_no_other_host_can_be_reached(event):
    with pytest.raises(OSError, match="may only reach this machine"):
        sys.audit(*event)


def test_a_child_process_is_kept_on_loopback_too():
    code = (
        f"import sys; sys.audit('socket.connect', None, ('127.0.0.1', 1)); print('ok'); sys.audit{LEAVING[0]}"
    )
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert child.stdout == "ok\n"
    assert "may only reach this machine" in child.stderr


def test_no_test_imports_a_benchmark():
    imports = re.compile(r"^\s*(from|import) benchmarks\b", re.MULTILINE)
    tests = Path(__file__).parent.rglob("*.py")
    assert [path.name for path in tests if imports.search(path.read_text(encoding="utf-8"))] == []
