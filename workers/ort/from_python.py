"""usage: from_python.py WORKER

Becomes the C++ worker, on the library inside this environment's onnxruntime package.
"""

import glob
import importlib.util
import os
import sys

package = importlib.util.find_spec("onnxruntime")
if package is None or not package.submodule_search_locations:
    sys.exit(f"{sys.executable} has no onnxruntime package")
folder = os.path.join(package.submodule_search_locations[0], "capi")
libraries = glob.glob(os.path.join(glob.escape(folder), "libonnxruntime.so*"))
if not libraries:
    sys.exit(f"{folder} has no libonnxruntime.so, as in older packages; give one with lib=")
os.execv(sys.argv[1], [sys.argv[1], libraries[0]])
