"""All 164 simulations of Alonso's Table 1 from an empty store.

python benchmarks/campaign.py [KEY=VALUE ...]
"""

import sys
import tempfile
from pathlib import Path

from common import sigmar_run

with tempfile.TemporaryDirectory() as folder:
    run = sigmar_run("alonso2017/table1", Path(folder, "store"), *(f"--set={text}" for text in sys.argv[1:]))
print(f"{len(run.rows)} runs: {run.seconds / 60:.1f} min")
print(f"at most {run.memory_gb:.1f} GB of memory and {run.disk_gb:.1f} GB of disk")
