"""Starts a module of `servers`, from whatever folder and with whatever variables a host gives it.

usage: start_server.py NAME ARGUMENT...
"""

import sys
from importlib import import_module

if __name__ == "__main__":
    import_module(f"servers.{sys.argv[1]}").main(*sys.argv[2:])
