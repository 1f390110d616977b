"""An HTTP proxy on loopback that delays, drops and reorders requests, reproducibly by seed."""

import http.client
import random
import threading
import time
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# A fault's name, and the status, headers and body that the proxy answers with by itself.
SUBSTITUTE_RESPONSES = {
    "portal_redirect": (302, [("Location", "/portal")], b""),
    "portal_page": (200, [("Content-Type", "application/json")], b'{"login": "required"}'),
    "timeout": (408, [("Content-Type", "text/plain")], b"Request Timeout"),
}
FAULTS = ["drop_request", "drop_response", "deliver_late", *SUBSTITUTE_RESPONSES]


class UnreliableProxy(ThreadingHTTPServer):
    """A browser's HTTP proxy that forwards every request to `target_url`, whatever its host.

    A script's POST is delayed by up to `max_delay_seconds` in each direction, which reorders
    them, and has one of `faults` with the probability `fault_rate`. A page's response is delayed
    by `page_delay_seconds`. The response for a path that ends with `stalled_path` is held until
    `release_event` is set.
    """

    def __init__(self, target_url, seed=0):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.target = urlsplit(target_url).netloc
        self.random = random.Random(seed)
        self.max_delay_seconds, self.fault_rate, self.faults = 0, 0, FAULTS
        self.fault_counts = Counter()
        self.page_delay_seconds, self.stalled_path = 0, None
        self.active_count = self.stalled_count = 0
        self.lock, self.release_event = threading.Lock(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def draw_conditions(self):
        """Return a fault or None, and the delays of the request and the response."""
        with self.lock:
            is_faulty = self.random.random() < self.fault_rate
            fault = self.random.choice(self.faults) if is_faulty else None
            self.fault_counts[fault] += 1
            return fault, *(self.random.uniform(0, self.max_delay_seconds) for _ in range(2))

    def handle_error(self, request, client_address):
        """Ignore connections that the browser has closed."""

    def __exit__(self, *exception):
        self.release_event.set()
        self.shutdown()
        self.server_close()


class ProxyHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.server.active_count += 1
        try:
            if self.command == "POST" and "X-Fragment" in self.headers:
                self.disturb_request(body, *self.server.draw_conditions())
            else:
                response = self.forward_request(body)
                time.sleep(self.server.page_delay_seconds * ("text/html" in self.headers["Accept"]))
                self.write_response(*response)
        finally:
            with self.server.lock:
                self.server.active_count -= 1

    def do_POST(self):
        self.do_GET()

    def disturb_request(self, body, fault, request_delay, response_delay):
        if fault == "deliver_late":
            # The browser retries meanwhile, so the original arrives after newer writes.
            self.write_response(504, [], b"")
            time.sleep(1.5)
        time.sleep(request_delay)
        if fault in SUBSTITUTE_RESPONSES:
            self.write_response(*SUBSTITUTE_RESPONSES[fault])
        elif fault != "drop_request":
            response = self.forward_request(body)
            time.sleep(response_delay)
            if not fault:
                self.write_response(*response)

    def forward_request(self, body):
        path = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        with closing(http.client.HTTPConnection(self.server.target)) as connection:
            connection.request(self.command, path, body, dict(self.headers))
            response = connection.getresponse()
            content = response.read()
        if self.server.stalled_path and path.endswith(self.server.stalled_path):
            self.server.stalled_count += 1
            self.server.release_event.wait()
        return response.status, response.getheaders(), content

    def write_response(self, status, headers, body):
        self.send_response_only(status)
        for name, value in dict.fromkeys([*headers, ("Content-Length", str(len(body)))]):
            if name.lower() != "connection":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        """Keep the test's output clean."""
