"""Which user of this machine is at the other end of a connection. Only Linux can say."""

import socket
import struct
import sys

Address = tuple[str, int]

# As linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h lay them out.
NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = 1
ANY = 0xFFFFFFFF
LISTENING = 10
QUESTION = struct.Struct("=IHH8x BB2xI 2s2s16s16sIII")
ANSWER = struct.Struct("=4xH10x xB2x 48x 12xII")


def user_at(client: Address, server: Address) -> int | None:
    """The client's user ID, or None for another machine or a socket that is already closed."""
    if sys.platform != "linux":
        return None
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    try:
        ports = (end[1].to_bytes(2, "big") for end in (client, server))
        hosts = (socket.inet_pton(family, end[0]) for end in (client, server))
        header = QUESTION.size, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST
        question = QUESTION.pack(
            *header, family, socket.IPPROTO_TCP, ANY, *ports, *hosts, 0, ANY, ANY
        )
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
            kernel.send(question)
            kind, state, user, inode = ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
    except (OSError, struct.error):
        return None
    # A closed socket has no inode, and is said to be root's.
    return int(user) if kind == SOCK_DIAG_BY_FAMILY and state != LISTENING and inode else None


def can_tell_users(listener: socket.socket) -> bool:
    """Whether this kernel names the users of connections such as this listener's."""
    host = listener.getsockname()[0]
    with (
        socket.create_server((host, 0), family=listener.family) as server,
        socket.create_connection(server.getsockname()[:2]) as client,
    ):
        return user_at(client.getsockname()[:2], client.getpeername()[:2]) is not None
