"""Usage: terminal.py KEYSTROKES EXPECTED COMMAND...

Runs COMMAND in a pseudo-terminal, types KEYSTROKES, and waits for EXPECTED in its output.
"""
import os
import pty
import select
import signal
import sys
import termios

keystrokes, expected, *command = sys.argv[1:]
pid, terminal_fd = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (50, 250))
    os.execvpe(command[0], command, {**os.environ, "TERM": "xterm"})


def read_until(text):
    output = b""
    while text.encode() not in output:
        if not select.select([terminal_fd], [], [], 20)[0]:
            sys.exit(f"timed out waiting for {text!r} in {output!r}")
        output += os.read(terminal_fd, 65536)


try:
    read_until("> ")
    os.write(terminal_fd, keystrokes.encode())
    read_until(expected)
finally:
    os.kill(pid, signal.SIGKILL)
print("passed")
