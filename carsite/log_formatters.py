"""Redacts the tokens of personal links and invitations, and a local site's key, from the log."""

import logging
import re

# Also matches a slash that is percent-encoded once or more, as in ?next=.
SLASH = "(?:/|%(?:25)*2F)"
LINK_TOKEN = re.compile(rf"({SLASH}(?:link|join){SLASH}+|key(?:=|%(?:25)*3D))[\w-]+", re.IGNORECASE)


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Django attaches a traceback to some 4xx responses, which would look like a crash.
        if 400 <= getattr(record, "status_code", 0) < 500:
            record = logging.makeLogRecord(vars(record) | {"exc_info": None, "exc_text": None})
        return LINK_TOKEN.sub(r"\1…", super().format(record))
