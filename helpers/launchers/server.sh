#!/bin/sh
# Starts the server that a client is tested against. mcp-smoke fills in the command.
exec mcp-smoke mock
