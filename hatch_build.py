"""With `OREBODY_PRECOMPILE=1`, a wheel holds compiled kernels and is tagged for its platform.

Each CPU level that the building machine can run is compiled by running `orebody warmup` for it.
`OREBODY_PRECOMPILE=avx2` builds only the levels named.
"""

import os
import runpy
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WANTED = os.environ.get("OREBODY_PRECOMPILE") or "0"


class PrecompileHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [] if WANTED == "0" else self.metadata.core.dependencies

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if WANTED == "0" or version == "editable":
            return
        source = Path(self.root, "src")
        levels = runpy.run_path(str(source / "orebody/_base/compile/levels.py"))["LEVELS"]
        levels = {name: level for name, level in levels.items() if level.runs_here}
        names = [*levels] if WANTED == "1" else WANTED.split(",")
        if not names or not levels.keys() >= set(names):
            raise ValueError(f"OREBODY_PRECOMPILE={WANTED}: this machine can build {[*levels]}.")
        self.cache = tempfile.TemporaryDirectory()

        def compile_for(name: str) -> None:
            self.app.display_info(f"Compiling the kernels for {name}")
            settings = {
                "NUMBA_CPU_NAME": levels[name].cpu,
                "NUMBA_CPU_FEATURES": levels[name].features,
                "OREBODY_CACHE_DIR": self.cache.name,
                "PYTHONPATH": os.pathsep.join([str(source), *sys.path]),
            }
            command = [sys.executable, "-B", "-m", "orebody", "warmup"]
            subprocess.run(
                command, env=os.environ | settings, check=True, stdout=subprocess.DEVNULL
            )

        with ThreadPoolExecutor(len(names)) as pool:
            list(pool.map(compile_for, names))
        kernels = str(Path(self.cache.name, "kernels"))
        build_data["force_include"][kernels] = "orebody/_base/compile/shipped"
        build_data.update(pure_python=False, infer_tag=True)
