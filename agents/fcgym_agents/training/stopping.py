"""Turns Ctrl-C and SIGTERM, which a scheduler sends before it kills, into a request to stop."""

import signal
import threading
from typing import Any, NoReturn, Self

_DEFAULT_HANDLERS: dict[signal.Signals, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


class StopRequest:
    """Records a signal for later. A second Ctrl-C stops at once, and custom handlers are kept."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._taken: list[signal.Signals] = []

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._taken = [n for n, own in _DEFAULT_HANDLERS.items() if signal.getsignal(n) == own]
        for number in self._taken:
            signal.signal(number, self._note)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        for number in self._taken:
            signal.signal(number, _DEFAULT_HANDLERS[number])
        if self.signal and error_type is None:  # the signal came during the last validation
            self.stop_for(self.signal)

    def _note(self, number: int, _frame: Any) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number

    def stop_for(self, number: int) -> NoReturn:
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + number)
