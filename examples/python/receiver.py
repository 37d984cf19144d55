"""A requester's webhook: it verifies each event's signature, and prints the event.

    WEBHOOK_SECRET=whsec_... python3 receiver.py PORT
"""

import base64
import hmac
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

KEY = base64.b64decode(os.environ["WEBHOOK_SECRET"].removeprefix("whsec_"), validate=True)
MAX_BODY = 16 << 20

# An event may come twice. A real receiver stores its id in the transaction that acts on it.
seen = set()


def genuine(headers, body):
    """Checks a call by the Standard Webhooks scheme."""
    sent = headers.get("webhook-timestamp", "")
    if not sent.isdecimal() or abs(time.time() - float(sent)) > 300:
        return False
    signed = f"{headers.get('webhook-id')}.{sent}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256"))
    return any(hmac.compare_digest(expected, s) for s in headers.get("webhook-signature", "").encode().split())


class Webhook(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self):
        size = self.headers.get("Content-Length", "")
        if not size.isdecimal() or int(size) > MAX_BODY:
            return self.send_error(413)
        body = self.rfile.read(int(size))
        if not genuine(self.headers, body):
            return self.send_error(401)
        event = json.loads(body)
        if event["id"] not in seen:
            what = event.get("new_state", event["type"])
            print(json.dumps({"key": event.get("key"), "event": what, "result": event.get("result")}), flush=True)
            seen.add(event["id"])
        self.send_response(204)  # only now is the event off the backlog
        self.end_headers()

    def log_request(self, *_):
        pass


class Server(HTTPServer):
    request_queue_size = 128  # each engine node posts up to 64 events at once


if __name__ == "__main__":
    if not KEY:
        sys.exit("WEBHOOK_SECRET is empty")
    Server(("127.0.0.1", int(sys.argv[1])), Webhook).serve_forever()
