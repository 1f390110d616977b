import logging

import pytest

from carsite.log_formatters import RedactingFormatter


@pytest.mark.parametrize(
    "template",
    [
        "/?key={}",
        "/link/{}/",
        "/join/{}",
        "/?next=%2Flink%2F{}%2F",
        "/?next=%252Fjoin%252F{}",
        "/link//{}/",
    ],
)
def test_token_is_redacted_from_message_and_traceback(template):
    url = template.format("c0ffee")
    record = logging.makeLogRecord({"msg": "at %s", "args": (url,)})
    record.exc_info = (ValueError, ValueError(url), None)
    assert RedactingFormatter().format(record).count(template.format("…")) == 2


@pytest.mark.parametrize(("status", "has_traceback"), [(400, False), (403, False), (500, True)])
def test_traceback_is_omitted_for_client_errors(status, has_traceback):
    record = logging.makeLogRecord({"msg": "at /club/live/", "status_code": status})
    record.exc_info = (ValueError, ValueError(), None)
    assert ("ValueError" in RedactingFormatter().format(record)) == has_traceback
