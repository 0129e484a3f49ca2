"""Configures lit for the .mlir files under test/ that have RUN lines. pytest runs each through lit too."""

# ruff: noqa: F821  (lit defines `config` and `lit_config`)

import os
import sysconfig
import tempfile

import lit.formats

config.name = "ttl-compiler"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["cases", "examples", "benchmarks", "Inputs", "build", ".venv"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params.get("output") or tempfile.mkdtemp(prefix="ttl-lit-")
config.substitutions.append(("FileCheck", "filecheck"))
config.substitutions.append(("%cases", os.path.join(config.test_source_root, "test", "cases")))
config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
config.environment["TTL_TRACEBACK"] = "1"
for name in ("HOME", "XDG_CACHE_HOME", "CXX", "PYTHONPATH"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
