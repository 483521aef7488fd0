"""Times every public feature beside its best peer, and refreshes the table and the picture."""

import argparse
import re
from pathlib import Path

import torch

from benchmarks import harness
from benchmarks.overview import results
from benchmarks.overview.run import CASES, run

parser = argparse.ArgumentParser("python -m benchmarks.overview", description=__doc__)
parser.add_argument("--only", type=re.compile, default="", metavar="PATTERN", help="of features")
parser.add_argument("--size", choices=results.SIZES)
parser.add_argument("--threads", type=int, default=torch.get_num_threads(), metavar="N")
parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs", metavar="DIR")
args = parser.parse_args()
if not (cases := [case for case in CASES if args.only.search(case.name)]):
    parser.error(f"--only matches none of: {'; '.join(case.name for case in CASES)}")
if args.threads < 1:
    parser.error("--threads must be at least 1")

path = harness.RESULTS / "overview.csv"
run(cases, [args.size] if args.size else list(results.SIZES), args.threads, path)
rows = results.read(path)
results.write_table(args.docs / "benchmarks.md", rows)
results.draw(args.docs / "speed.png", rows)
