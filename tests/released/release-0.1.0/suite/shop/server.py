import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

orders = []


class ShopHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"orders": orders}).encode())

    def do_POST(self):
        orders.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()


HTTPServer(("127.0.0.1", int(os.environ["PORT"])), ShopHandler).serve_forever()
