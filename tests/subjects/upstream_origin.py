"""An API on loopback, which also plays a company's proxy that ends every tunnel at itself.

Usage: upstream_origin.py STATUS[,HEADER:VALUE] [PEM]. Prints its port. A status of 0 never answers.
"""

import json
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CODE, *HEADERS = sys.argv[1].split(",")
STATUS = int(CODE)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not STATUS:
            time.sleep(600)
        body = json.dumps({"days": ["recorded"], "asked": self.path}).encode()
        self.send_response(STATUS)
        for header in HEADERS:
            self.send_header(*header.split(":"))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[2])
        with context.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def log_message(self, format, *args):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
