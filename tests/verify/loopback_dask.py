"""A Dask scheduler or worker, or the rmtsym command, that can reach nothing but 127.0.0.1.

Usage: scheduler | worker ADDRESS | rmtsym ARGUMENTS... Any other address is stopped before the system call is made.
"""

import asyncio
import os
import sys

HOST = "127.0.0.1"


def only_loopback(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host != HOST:
        print(f"left loopback: {event} {host!r}", file=sys.stderr, flush=True)
        os._exit(70)


async def serve(role, *address):
    from distributed import Scheduler, Worker

    options = {"host": HOST, "port": 0, "protocol": "tcp", "dashboard": False, "dashboard_address": f"{HOST}:0"}
    node = Scheduler(**options) if role == "scheduler" else Worker(*address, nthreads=1, **options)
    async with node:
        print(node.address, flush=True)
        await node.finished()


if __name__ == "__main__":
    # urllib3, which Dask imports, binds ::1 to see whether IPv6 works, unless Python says that there is none.
    import socket

    socket.has_ipv6 = False
    sys.addaudithook(only_loopback)
    if sys.argv[1] == "rmtsym":
        from rmtsym.cli.main import main

        del sys.argv[1]
        main()
    else:
        asyncio.run(serve(*sys.argv[1:]))
