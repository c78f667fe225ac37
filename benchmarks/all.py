"""Every benchmark in turn, which takes about an hour. It prints all that docs/performance.md quotes.

python benchmarks/all.py [HITS.fits]
"""

import subprocess
import sys
from pathlib import Path

COMMANDS = [
    *(["cleaning"], ["cleaning", "64", "4"], ["nilc"], ["forecasts"], ["end_to_end"], ["campaign"]),
    *(["exact"], ["exact", "large"], ["exact", "rate"], ["scale"], ["service"]),
    *(["real_survey", hits] for hits in sys.argv[1:]),
]
failed = []
for name, *arguments in COMMANDS:
    print(f"\n## {name} {' '.join(arguments)}", flush=True)
    if subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]):
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
