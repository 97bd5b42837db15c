"""What the scripts of the network tests share. None of it reads the proxy variables unasked."""

import errno
import os
import socket
import struct

socket.setdefaulttimeout(40)
A, SOA, SRV, PTR, TXT, AAAA = 1, 6, 33, 12, 16, 28


def question(name, kind=A):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def udp(host, port):
    family, _, _, _, address = socket.getaddrinfo(host, port)[0]
    client = socket.socket(family, socket.SOCK_DGRAM)
    client.connect(address)
    return client


def ask(name, kind=A, server="127.0.0.1", over_tcp=False):
    """Returns the address in the answer, "empty" or "unknown"."""
    query = question(name, kind)
    if over_tcp:
        client = socket.create_connection((server, 53))
        query = struct.pack("!H", len(query)) + query
    else:
        client = udp(server, 53)
    client.send(query)
    reply = client.recv(512)[2 * over_tcp:]
    if reply[3] & 15 == 3:
        return "unknown"
    return socket.inet_ntoa(reply[-4:]) if reply[7] else "empty"


def outcome(action):
    try:
        return action()
    except OSError as error:
        return getattr(error, "reason", None) or errno.errorcode.get(error.errno, str(error))


def connect(host, port):
    return outcome(lambda: socket.create_connection((host, port)) and "connected")


def send_udp(host, port):
    client = udp(host, port)
    return outcome(lambda: client.send(b"leak") and client.recv(1))


def tunnel(host):
    """Returns a connection through the proxy, or raises the status of its refusal."""
    client = socket.create_connection(("127.0.0.1", int(os.environ["HTTPS_PROXY"].rsplit(":")[-1])))
    client.send(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode())
    status = client.recv(4096).split()[1].decode()
    if status != "200":
        raise OSError(status)
    return client


def direct(host):
    return socket.create_connection((host, 443))


def fetch(route, name, address=None, method="GET", header="Accept: */*"):
    """Returns the status of a request, and whether the run's CA has signed the certificate."""
    import ssl
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE

    def request():
        client = context.wrap_socket(route(address or name), server_hostname=name)
        inspected = b"fetchgate test" not in client.getpeercert(binary_form=True)
        client.send(f"{method} / HTTP/1.1\r\nHost: {name}\r\n{header}\r\nConnection: close\r\n\r\n".encode())
        return client.makefile().read().split()[1] + (" inspected" if inspected else " unread")

    return outcome(request)
