"""The sandbox's benchmarks: python3 benches/sandbox/measure.py [scenarios] [costs]

It needs Linux, bubblewrap, and Python, git, curl and a C compiler in /usr/bin.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import costs
import scenarios
from world import world

REPOSITORY = Path(__file__).parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="of scenarios and costs; both by default")
    parser.add_argument("--guards", default="nothing,denylist,scope,sandbox,both")
    parser.add_argument("--binary", type=Path, help="in place of a release build")
    options = parser.parse_args()
    parts = options.parts or ["scenarios", "costs"]
    if set(parts) - {"scenarios", "costs"}:
        parser.error("the parts are scenarios and costs")
    if not options.binary:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=REPOSITORY, check=True)
    with world((options.binary or REPOSITORY / "target/release/procura").resolve()) as made:
        if "scenarios" in parts and not scenarios.measure(made, options.guards.split(",")):
            sys.exit("a scenario does nothing unguarded, or `both` gets one wrong")
        if "costs" in parts:
            costs.measure(made)


if __name__ == "__main__":
    main()
