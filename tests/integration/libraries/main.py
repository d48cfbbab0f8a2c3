"""main.py BUILD_DIRECTORY CONDA_PYTHON: tests every lock type. See ../scripts/libraries_test.sh."""
import contextlib
import sys
import tempfile
from pathlib import Path

from lock_types import LOCK_TYPES
from runner import Runner
from server import Server


def make_adapter_commands(conda_python):
    adapters = Path(__file__).parent / 'adapters'
    return {
        # With OPcache, the forked clients share the compiled libraries.
        'php': ['php', '-d', 'opcache.enable_cli=1', adapters / 'libraries.php'],
        'node': ['node', adapters / 'libraries.js'],
        'python-debian': [sys.executable, '-B', adapters / 'libraries.py'],
        'python-conda': [conda_python, '-B', adapters / 'libraries.py'],
        'patterns': [conda_python, '-B', adapters / 'patterns.py'],
    }


def main(build_directory, conda_python):
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = Server(stack, directory, Path(build_directory).resolve())
        runner = Runner(stack, directory, server, make_adapter_commands(conda_python), LOCK_TYPES)
        return 0 if runner.run_all_phases() else 1


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))
