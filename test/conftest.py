import gc
import os

from hypothesis import HealthCheck, settings

from ttl_compiler._xdsl.speedups import speed_up_xdsl

# Seeded, so that a failure is the code's and not the day's. TTL_EXAMPLES=3000 makes a long, random run.
_examples = os.environ.get("TTL_EXAMPLES")
settings.register_profile(
    "ttl",
    deadline=None,
    database=None,
    derandomize=_examples is None,
    max_examples=int(_examples or 40),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("ttl")

# As in the commands: IR is many small objects, and Python would spend much of its time scanning them.
gc.set_threshold(50_000, 20, 100)
# Likewise. _xdsl/test_agreement.py holds that the library, which does without this, gives the same.
speed_up_xdsl()
