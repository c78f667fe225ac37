"""Runs the benchmarks, and writes their tables into docs/performance.md. All take about an hour on two cores.

python benchmarks/all.py [NAME ...]
"""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"

failed = []
for name in sys.argv[1:] or re.findall(r"<!-- benchmarks/(\w+).py -->", PAGE.read_text()):
    script = [sys.executable, Path(__file__).with_name(f"{name}.py")]
    with subprocess.Popen(script, stdout=subprocess.PIPE, encoding="utf-8") as benchmark:
        lines = [print(line, end="", flush=True) or line for line in benchmark.stdout]
    if benchmark.returncode:
        failed.append(name)
        continue
    before, marker, rest = PAGE.read_text("utf-8").partition(f"<!-- benchmarks/{name}.py -->\n")
    PAGE.write_text(before + marker + "".join(lines) + rest[rest.index("<!-- end -->") :], "utf-8")
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
