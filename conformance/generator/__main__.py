"""Usage, from the project's root: python3 -m conformance.generator [FOLDER]"""

import importlib
import pkgutil
import shutil
import sys
from pathlib import Path


def main() -> None:
    here = Path(__file__).parent
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else here.parent
    files: dict[str, bytes] = {}
    # A module takes part by having generate(), so a new format is a new file.
    for found in pkgutil.iter_modules([str(here)]):
        module = importlib.import_module(f".{found.name}", __package__)
        for name, content in getattr(module, "generate", list)():
            if name in files:
                sys.exit(f"{name} is generated twice")
            files[name] = content
    for folder in {name.split("/")[0] for name in files}:
        shutil.rmtree(root / folder, ignore_errors=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


if __name__ == "__main__":
    main()
