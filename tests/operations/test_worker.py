import socket
import threading
import time

import pytest

from ratings.operations.worker import ClientSocket

TIMEOUT_SECONDS = 0.5
PAYLOAD = bytes(2 * 10**6)


@pytest.fixture
def socket_pair():
    server_end, peer = socket.socketpair()
    with ClientSocket(fileno=server_end.detach()) as client_socket, peer:
        client_socket.settimeout(TIMEOUT_SECONDS)
        yield client_socket, peer


def test_recv_without_progress_resets_connection(socket_pair):
    client_socket, peer = socket_pair
    with pytest.raises(ConnectionResetError):
        client_socket.recv(1)
    assert peer.recv(1) == b""


def test_send_without_progress_resets_connection(socket_pair):
    client_socket, _peer = socket_pair
    with pytest.raises(ConnectionResetError):
        client_socket.sendall(PAYLOAD)


def test_send_with_progress_may_exceed_timeout(socket_pair):
    client_socket, peer = socket_pair
    chunks = []

    def read_slowly():
        while chunk := peer.recv(len(PAYLOAD) // 40, socket.MSG_WAITALL):
            chunks.append(chunk)
            time.sleep(TIMEOUT_SECONDS / 25)

    reader = threading.Thread(target=read_slowly)
    reader.start()
    client_socket.sendall(PAYLOAD)
    client_socket.shutdown(socket.SHUT_WR)
    reader.join()
    assert b"".join(chunks) == PAYLOAD
