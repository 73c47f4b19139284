"""Holds the timeout and Ctrl-C in every phase, even one that is stuck in a library's C code.

Such code may keep the interpreter's lock, so no thread or signal handler can stop it. The command
therefore forks before it imports anything heavy. The child does the work, and is first asked to
stop by itself. The parent only watches: where the child overstays, it ends it and speaks for it.
"""

import contextlib
import marshal
import math
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

GRACE_SECONDS = 0.5
"""What the child has to stop by itself. The rest of a second is for starting and exiting."""
INTERRUPTED = 130

_PASSED_ON = (signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1
_LENGTH_BYTES = 8
_LONGEST_WAIT = 3600.0
_RESTORE_TERMINAL = "\r\x1b[2K\x1b[?25h"
"""Erases a progress bar, and shows the cursor again."""

_to_parent: int | None = None


def expect(deadline: float, standing: object = None) -> None:
    """Unless this is called again by `deadline`, the run is ended and `standing` is concluded.

    The deadline is on `time.monotonic`. `standing` holds only plain values. Without a supervisor,
    as when a program calls the command in its own process, this does nothing.
    """
    if _to_parent is not None:
        message = marshal.dumps((deadline, standing))  # type: ignore[arg-type]
        with open(_to_parent, "wb", closefd=False) as pipe:
            pipe.write(len(message).to_bytes(_LENGTH_BYTES) + message)


def supervised(work: Callable[[], int], conclude: Callable[[Any], int]) -> int:
    """The exit status of `work`, which runs in a child, or of `conclude` if that is overdue."""
    watched = [signal.SIGINT, *_PASSED_ON]
    watched = [one for one in watched if signal.getsignal(one) != signal.SIG_IGN]
    sys.stdout.flush()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    (reader, writer), parent = os.pipe(), os.getpid()
    if (child := os.fork()) == 0:
        os.close(reader)
        _become_child(parent, writer, signal.SIGINT in watched)
        try:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            sys.exit(work())
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
    # The parent keeps `writer` open, so that the pipe is readable only when it holds a message.
    watch = _Watch(child, reader)
    for number in watched:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return watch.wait(conclude)


def _become_child(parent: int, writer: int, interruptible: bool) -> None:
    global _to_parent
    _to_parent = writer
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if interruptible:
        signal.signal(signal.SIGINT, _interrupt_once)
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)


def _interrupt_once(*_: object) -> NoReturn:
    """One Ctrl-C comes twice, from the terminal and from the parent."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


class _Watch:
    def __init__(self, child: int, messages: int) -> None:
        self._child, self._messages, self._unread = child, messages, bytearray()
        self._deadline, self._standing = math.inf, None
        self._interrupted = math.inf
        """When Ctrl-C came."""
        self._signals, wakeup = os.pipe()
        for end in (messages, self._signals, wakeup):
            os.set_blocking(end, False)
        signal.set_wakeup_fd(wakeup)

    @property
    def _left(self) -> float:
        return min(self._deadline, self._interrupted) + GRACE_SECONDS - time.monotonic()

    def wait(self, conclude: Callable[[Any], int]) -> int:
        while True:
            self._read_signals()
            self._read_messages()
            if self._left > 0:
                ended, status = os.waitpid(self._child, os.WNOHANG)
                if ended:
                    return _status_like(status)
                wait = min(max(self._left, 0), _LONGEST_WAIT)
                select.select([self._messages, self._signals], [], [], wait)
                continue
            # Held still, the child cannot report a result between its last message and its end.
            os.kill(self._child, signal.SIGSTOP)
            _, status = os.waitpid(self._child, os.WUNTRACED)
            if not os.WIFSTOPPED(status):
                return _status_like(status)
            self._read_messages()
            if self._left <= 0:
                return self._end(conclude)
            os.kill(self._child, signal.SIGCONT)

    def _end(self, conclude: Callable[[Any], int]) -> int:
        os.kill(self._child, signal.SIGKILL)
        try:
            if sys.stderr.isatty():
                sys.stderr.write(_RESTORE_TERMINAL)
            if self._interrupted == math.inf:
                return conclude(self._standing)
            with contextlib.suppress(OSError):
                print("Interrupted; the finished results are kept.", file=sys.stderr)
            return INTERRUPTED
        finally:
            os.waitpid(self._child, 0)

    def _read_signals(self) -> None:
        for number in _drained(self._signals):
            if number == signal.SIGINT and self._interrupted == math.inf:
                self._interrupted = time.monotonic()
                os.kill(self._child, signal.SIGINT)
            elif number in _PASSED_ON:
                os.kill(self._child, signal.SIGKILL)
                os.waitpid(self._child, 0)
                _die_of(number)

    def _read_messages(self) -> None:
        unread = self._unread
        unread += _drained(self._messages)
        while len(unread) >= (end := _LENGTH_BYTES + int.from_bytes(unread[:_LENGTH_BYTES])):
            self._deadline, self._standing = marshal.loads(unread[_LENGTH_BYTES:end])
            del unread[:end]


def _drained(pipe: int) -> bytes:
    try:
        return os.read(pipe, 1 << 20)  # More than a pipe holds.
    except BlockingIOError:
        return b""


def _status_like(status: int) -> int:
    """Ends as the child did, so that a crash looks like one."""
    code = os.waitstatus_to_exitcode(status)
    if code == -signal.SIGINT:  # As Python exits, it gives up its handlers.
        return INTERRUPTED
    return _die_of(-code) if code < 0 else code


def _die_of(number: int) -> int:
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
