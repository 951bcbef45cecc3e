"""Logs as one JSON object a line. They never hold samples, bits, codes or tokens."""

import json
import logging
import time
import traceback

_logger = logging.getLogger("unjam")


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Record an event."""
    if _logger.isEnabledFor(level):  # Logger.log would walk the stack, for every frame
        record = _logger.makeRecord(
            "unjam", level, "", 0, event, (), None, extra={"fields": fields}
        )
        _logger.handle(record)


def log_fault(error: BaseException, **fields: object) -> None:
    """Record where a bug struck. Its message is left out, since it might quote a caller's data."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    log("fault", logging.ERROR, error=type(error).__name__, traceback=places, **fields)


def log_to_stderr(level: str) -> None:
    """Send the process's logs, and those of its libraries, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        entry = {
            "time": f"{second}.{int(record.msecs):03}Z",
            "level": record.levelname.lower(),
            "event": record.getMessage(),
        }
        return json.dumps(entry | getattr(record, "fields", {}))
