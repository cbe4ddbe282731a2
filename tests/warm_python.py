"""``python -m MODULE`` in a new process, without the two seconds that its libraries take to load.

Run as a script, this file imports the libraries once, and forks for each line of JSON that it reads. It imports nothing
of rmtsym, so every command starts from cold caches.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

LIBRARIES = (
    *("sympy", "sympy.tensor.tensor", "scipy.stats", "pandas", "sklearn.cluster", "joblib", "typer", "rich.table"),
    *("jinja2", "pylatexenc.latexencode", "matplotlib.figure", "matplotlib.backends.backend_pdf"),
)
TIMEOUT = 600


class WarmPython(subprocess.Popen):
    def __init__(self):
        super().__init__([sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, arguments, cwd, env=None):
        with TemporaryDirectory() as folder:
            streams = [f"{folder}/out", f"{folder}/err"]
            job = [list(map(str, arguments)), str(cwd), dict(env or os.environ), streams]
            print(json.dumps(job), file=self.stdin, flush=True)
            status = int(self.stdout.readline())
            return subprocess.CompletedProcess(arguments, status, *(Path(each).read_text() for each in streams))


def become(arguments, cwd, env, streams):
    signal.alarm(TIMEOUT)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, cwd)
    sys.argv = arguments
    ending = [1]
    # Handlers run last to first, so the program cleans up as ever, and only the libraries' teardown is left out.
    atexit.register(lambda: (sys.stdout.flush(), sys.stderr.flush(), os._exit(ending[0])))
    try:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
        ending[0] = 0
    except SystemExit as stop:
        ending[0] = int(stop.code or 0)


if __name__ == "__main__":
    for library in LIBRARIES:
        import_module(library)
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            become(*json.loads(line))
            break
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
