"""A notifier like any provider's, and the local receiver that it posts to."""

import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

from airflow.sdk import BaseNotifier


class PostNotifier(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, url, text):
        super().__init__()
        self.url, self.text = url, text

    def notify(self, context):
        urllib.request.urlopen(self.url, self.text.encode(), timeout=10).close()


class Receiver(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.alerts = []
        self.setting = {
            "class": "tests.system.scheduler.receiver.PostNotifier",
            "kwargs": {"url": f"http://127.0.0.1:{self.server_port}", "text": "{{ alert }}"},
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def about(self, subject):
        return [alert for alert in self.alerts if subject in alert]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.alerts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass
