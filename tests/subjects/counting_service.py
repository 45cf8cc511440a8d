"""A database with one counter. Each connection adds a row and is told the count; `quit` ends it."""

import socket
import sys

listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
rows = 0
while True:
    connection, _ = listener.accept()
    with connection:
        command = connection.recv(16)
        if command == b"quit":
            break
        if command:
            rows += 1
            connection.sendall(str(rows).encode())
