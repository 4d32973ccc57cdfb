"""Refuse every connection and name lookup that would leave this machine.

It applies to the test process, and through `sitecustomize.py` to each Python process that a test starts.
Only the hosts that the person running the tests has named are let through.
"""

import ipaddress
import os
import socket
import sys
from urllib.parse import urlsplit

NAMED_SERVERS = ("LLMCONF_LIVE_URL", "LLMCONF_TEST_POSTGRES")
CHROMIUM_ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]
"""The same rule for a browser, which is no Python process."""
_allowed = {"localhost", "", None}


class NetworkBlocked(ConnectionRefusedError):
    pass


def _is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host not in _allowed and not _is_local(host):
        raise NetworkBlocked(f"tests may only reach this machine, not {host}")


def install():
    for host in (urlsplit(os.environ.get(name, "")).hostname for name in NAMED_SERVERS):
        if host not in _allowed and not _is_local(host):
            _allowed.update([host, *(entry[4][0] for entry in socket.getaddrinfo(host, None))])
    sys.addaudithook(_refuse_other_hosts)
