"""The notifications that a unit with Type=notify requires, and the unit's reload command."""

import os
import pathlib
import shlex
import socket
import subprocess
import tempfile

from support import TIMEOUT, ServerTest

UNIT = pathlib.Path(os.environ["repo_root"], "server/packaging/holdfast.service").read_text()


class SystemdTest(ServerTest):
    def start_service(self, *options, **arguments):
        path = os.path.join(tempfile.mkdtemp(dir=os.getcwd()), "notify")
        self.manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.manager.bind(path)
        self.manager.settimeout(TIMEOUT)
        self.start_server(*options, env={**os.environ, "NOTIFY_SOCKET": path},
                          stderr=subprocess.DEVNULL, **arguments)

    def receive_state(self):
        return self.manager.recv(4096).decode()

    def reload_service(self):
        command = UNIT.split("\nExecReload=")[1].splitlines()[0]
        # With an empty PATH, the command cannot find the kill of procps.
        subprocess.run(shlex.split(command.replace("${MAINPID}", str(self.server.pid))),
                       env={"PATH": "/nonexistent"}, check=True)
        self.assertRegex(self.receive_state(), r"^RELOADING=1\nMONOTONIC_USEC=\d+$")
        self.assertEqual(self.receive_state(), "READY=1")

    def test_reports_start_reloads_and_stop(self):
        self.assertIn("\nType=notify\n", UNIT)
        acl_file = pathlib.Path("users.acl")
        acl_file.write_text("user default on nopass ~* +@all\n")
        self.start_service("--aclfile", acl_file, storage=("--dir", "store", "--witness-dir",
                                                           os.environ["crash_marker_dir"]))
        self.assertEqual(self.receive_state(), "READY=1")
        self.assertRegex(self.connect().call("LOCK key owner"), r"^:\d+$")

        acl_file.write_text("user default on >password ~* +@all\n")
        self.reload_service()
        self.assertRegex(self.connect().call("PING"), "^-NOAUTH")
        acl_file.write_text("invalid\n")
        self.reload_service()
        self.stop_server()
        self.assertEqual(self.receive_state(), "STOPPING=1")

    def test_failed_start_reports_nothing(self):
        pathlib.Path("regular-file").touch()
        self.start_service(storage=("--dir", "regular-file", "--witness-dir",
                                    os.environ["crash_marker_dir"]))
        self.assertEqual(self.server.wait(TIMEOUT), 1)
        self.manager.setblocking(False)
        self.assertRaises(BlockingIOError, self.receive_state)

    def test_node_that_is_not_active_is_ready(self):
        silent_etcd = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.start_service("--advertise", "127.0.0.1:1",
                           storage=("--etcd", f"http://127.0.0.1:{silent_etcd.getsockname()[1]}"))
        self.assertEqual(self.receive_state(), "READY=1")
        self.assertRegex(self.connect().call("LOCK key owner"), "^-(READONLY|TRYAGAIN)")
