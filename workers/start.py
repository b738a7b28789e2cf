"""start.py MODULE: serves the BACKEND of a module such as tvm_worker.worker."""

import sys
from importlib import import_module

from ulpine_worker import serve

if __name__ == "__main__":
    serve(import_module(sys.argv[1]).BACKEND)
