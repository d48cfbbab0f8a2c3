"""Standard error is stalled, closed or full."""

import concurrent.futures
import fcntl
import os
import re
import subprocess

from support import TIMEOUT, ServerTest, wait_until

# Long enough to be truncated, so that few lines fill the queue.
KEY = "k" * 100
FORCED_RELEASE = [f"LOCK {KEY} {KEY}", f"DEL {KEY}"]


class LogOutputTest(ServerTest):
    def start_with_full_pipe(self, *options, is_blocking=True):
        """Returns the read end of standard error."""
        read_end, write_end = os.pipe()
        os.write(write_end, b"\n" * fcntl.fcntl(write_end, fcntl.F_GETPIPE_SZ))
        os.set_blocking(write_end, is_blocking)
        self.start_server(*options, stderr=write_end)
        os.close(write_end)
        return self.enterContext(open(read_end))

    def force_releases_until_refused(self, client):
        """Returns the number that succeeded."""
        for batch_index in range(100):
            replies = client.call_all(FORCED_RELEASE * 500)[1::2]
            if replies[-1] != ":1":
                self.assertIn("the queue of audit lines is full", replies[-1])
                return 500 * batch_index + replies.count(":1")
        self.fail("no forced release was refused")

    def test_stalled_pipe_delays_no_renewal_and_loses_no_audit_line(self):
        pipe = self.start_with_full_pipe("--threads", "1")
        holder, client = self.connect(), self.connect()
        holder.call("LOCK held owner EX 60")
        release_count = self.force_releases_until_refused(client)
        self.assertEqual(holder.call("TOUCH held owner"), ":1")
        self.assertEqual(holder.call(f"ISLOCKED {KEY}"), ":1")

        executor = concurrent.futures.ThreadPoolExecutor()
        self.addCleanup(executor.shutdown, wait=False)
        log = executor.submit(pipe.read)
        wait_until(lambda: client.call(f"DEL {KEY}") == ":1")
        self.stop_server()
        self.assertEqual(log.result().count("forced release by"), release_count + 1)
        self.assertRegex(log.result()[-100:], "info stopped\n$")

    def test_stalled_pipe_does_not_prevent_exit(self):
        self.start_with_full_pipe()
        self.assertEqual(self.connect().call("PING"), "+PONG")
        self.stop_server()

    def test_stalled_pipe_does_not_prevent_exit_after_startup_error(self):
        self.start_with_full_pipe("--aclfile", "missing.acl")
        self.assertEqual(self.server.wait(TIMEOUT), 1)

    def test_non_blocking_pipe_loses_no_line(self):
        pipe = self.start_with_full_pipe(is_blocking=False)
        self.assertEqual(self.connect().call_all(FORCED_RELEASE)[1], ":1")
        self.server.terminate()
        self.assertTrue(re.search("is ready.*forced release.*stopped", pipe.read(), re.DOTALL))

    def test_closed_pipe_drops_and_counts_lines(self):
        self.start_with_full_pipe().close()
        client = self.connect()
        self.assertEqual(client.call_all(FORCED_RELEASE * 3)[1::2], [":1"] * 3)
        wait_until(lambda: client.get_info_field("log_dropped_audit_lines") == 3)
        self.assertGreater(client.get_info_field("log_dropped_lines"), 3)
        self.stop_server()

    def test_closed_descriptor_is_not_reused(self):
        self.start_server(stderr=subprocess.DEVNULL, preexec_fn=lambda: os.close(2))
        self.assertEqual(self.connect().call("PING"), "+PONG")
        self.assertEqual(os.readlink(f"/proc/{self.server.pid}/fd/2"), "/dev/null")
