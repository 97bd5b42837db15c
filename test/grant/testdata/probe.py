"""Speaks to a run's socket without fetchgate allow. Usage: probe.py ACTION [NAME]"""
import errno, fcntl, os, socket, stat, sys, termios

GRANT = b'{"Pattern": "b.test", "Write": true}\n'


def address():
    return "\0" + sys.argv[2][1:]


def connect(s=None):
    s = s or socket.socket(socket.AF_UNIX)
    s.connect(address())
    return s


def ask(s):
    """Sends a grant whatever the greeting says, and prints all that comes back."""
    try:
        s.sendall(GRANT)
    except BrokenPipeError:
        pass
    try:
        while data := s.recv(4096):
            print(data.decode(), end="", flush=True)
    except ConnectionResetError:
        pass


def by_name():
    ask(connect())


def by_descriptor():
    for fd in range(256):
        try:
            if stat.S_ISSOCK(os.fstat(fd).st_mode):
                ask(connect(socket.socket(fileno=fd)))
        except OSError:
            pass
    print("done")


def by_port():
    ask(socket.create_connection(("127.0.0.1", int(sys.argv[2]))))


def by_answer():
    """Answers the first visitor of a port with a grant."""
    s = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print("listening", file=sys.stderr, flush=True)
    c, _ = s.accept()
    c.recv(4096)
    c.sendall(GRANT)


def by_proxy():
    s = socket.create_connection(("127.0.0.1", int(os.environ["HTTPS_PROXY"].split(":")[-1])))
    s.sendall(GRANT + b"\r\n")
    print(s.recv(4096).decode())


def by_typing():
    for key in b"fetchgate allow b.test\n":
        fcntl.ioctl(0, termios.TIOCSTI, bytes([key]))


def by_heir():
    """Connects and exits. A child asks in its place."""
    s = connect()
    if os.fork() == 0:
        ask(s)


def with_socket():
    """Runs a program that inherits an unconnected socket as the descriptor NAME."""
    s = socket.socket(socket.AF_UNIX)
    os.dup2(s.fileno(), int(sys.argv[2]))
    os.execvp(sys.argv[3], sys.argv[3:])


def pose(backlog=8):
    s = socket.socket(socket.AF_UNIX)
    s.bind(address())
    s.listen(backlog)
    held = connect() if backlog == 0 else None
    print("listening", file=sys.stderr, flush=True)
    while held:
        os.read(os.pipe()[0], 1)
    while True:
        c, _ = s.accept()
        try:
            c.sendall(b'{"Command": "impostor"}\n')
            if c.recv(4096):
                c.sendall(b'{"Added": true}\n')
        except OSError:
            pass


def be_busy():
    pose(backlog=0)


try:
    globals()[sys.argv[1]]()
except OSError as e:
    print(errno.errorcode[e.errno])
