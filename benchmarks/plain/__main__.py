"""python -m plain MODULE FUNCTION OUT JSON-ARGUMENTS"""

import json
import sys
from importlib import import_module
from pathlib import Path

module, function, out, arguments = sys.argv[1:]
print(getattr(import_module(module), function)(Path(out), *json.loads(arguments)) or 0)
