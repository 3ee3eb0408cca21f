"""Running a program that prints credentials."""

import asyncio
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from subprocess import DEVNULL

from gcd.kube.errors import failure

MAX_OUTPUT_BYTES = 2**20

_TOKEN_LIKE = re.compile(r"[\w+/=.~-]{60,}")


async def output_of(
    command: Sequence[str], environment: Mapping[str, str], subject: str, timeout: float
) -> bytes:
    """What it prints until it exits. OSError or ValueError if it can't be started.

    Its standard error is passed on as it comes, since it may ask the user to sign in.
    """
    with closing(_Pipe()) as output, closing(_Pipe(shown=True)) as complaints:
        process = await asyncio.create_subprocess_exec(
            *command,
            env=environment,
            stdin=DEVNULL,
            stdout=output.inlet,
            stderr=complaints.inlet,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(timeout):
                await process.wait()
        except BaseException as error:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # its own group, so its children go too
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
            if isinstance(error, TimeoutError):
                raise failure(f"{subject} did not finish within {timeout:g}s") from None
            raise
    if process.returncode:
        words = complaints.content.decode(errors="replace").split()
        said = _TOKEN_LIKE.sub("[…]", " ".join(words))[-300:]
        raise failure(f"{subject} exited with status {process.returncode}{said and ': '}{said}")
    return output.content


class _Pipe:
    """Collects what is written until it is closed.

    asyncio's own pipes wait for their end, which a browser that the program started may hold off.
    """

    def __init__(self, *, shown: bool = False) -> None:
        self.content = b""
        self._shown = shown
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        asyncio.get_running_loop().add_reader(self._outlet, self._read)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._outlet)
        self._read()
        os.close(self._outlet)
        os.close(self.inlet)

    def _read(self) -> None:
        with suppress(OSError):  # nothing has come, or gcd has no standard error
            chunk = os.read(self._outlet, MAX_OUTPUT_BYTES)
            if len(self.content) < MAX_OUTPUT_BYTES:
                self.content += chunk
                if self._shown:
                    print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)
