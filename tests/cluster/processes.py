"""Start and stop the programs of a test cluster, all on the loopback address."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
ROOT = Path(__file__).resolve().parents[2]
PARTS = ROOT / "build/cluster"
PATIENCE_SECONDS = 300


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Process:
    """A program in a process group of its own, so that killing it takes its children too."""

    def __init__(self, command, log, env):
        self.log_file = log
        with log.open("wb") as sink:
            self.handle = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=subprocess.STDOUT,
                cwd=log.parent,
                env={name: str(value) for name, value in env.items()},
                start_new_session=True,
            )

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.handle.poll() is None, self._explained("Ended early")
            assert time.monotonic() < deadline, self._explained("Timed out")
            time.sleep(0.1)

    def finish(self, expected_code=0):
        code = self.handle.wait(PATIENCE_SECONDS)
        assert code == expected_code, self._explained(f"Exit code {code}")
        return self.log

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.handle.pid, signal.SIGKILL)
        self.handle.wait()

    def _explained(self, problem):
        return f"{problem}. The end of {self.log_file}:\n{self.log[-3000:]}"


@contextmanager
def running(command, log, env):
    process = Process(command, log, env)
    try:
        yield process
    finally:
        process.kill()


def run(command, log, env, expected_code=0):
    with running(command, log, env) as process:
        return process.finish(expected_code)
