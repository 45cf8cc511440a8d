#!/usr/bin/env python3
"""Starts the server that a client is tested against. mcp-smoke fills in the command."""

import os

COMMAND = ["mcp-smoke", "mock"]

os.execvp(COMMAND[0], COMMAND)
