"""A credit service for the example: python3 credit.py [PORT]"""
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Credit(BaseHTTPRequestHandler):
    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"approved": order["total"] < 1000}).encode())


server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 8471), Credit)
print(server.server_port, flush=True)
server.serve_forever()
