"""Runs each of `scripts.py` against Node's server and ours, and compares what they see.

Usage: judge.py OUR_SERVER [SCRIPT...], where OUR_SERVER is the built example `judged`.
"""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import HERE, NODE, Server
from scripts import SCRIPTS, Script

MANUAL = (HERE / "../../../docs/servers.md").read_text(encoding="utf-8")
# "At once" depends on the machine's load, so a script that disagrees runs again, by itself.
RETRIES = 3


def observe(script: Script, command: list[str]) -> list[str]:
    seen: list[str] = []
    with contextlib.ExitStack() as cleanup:
        server = Server([*command, str(script.version), script.short], cleanup)
        try:
            seen.extend(script.run(server))
        except Exception as error:  # noqa: BLE001 (it is reported as the script's failure)
            seen.append(f"BROKEN: {error!r}")
    return seen


def judge(script: Script) -> tuple[bool, str]:
    """Whether the script holds, and a report."""
    node = observe(script, [NODE, str(HERE / "server.mjs")])
    ours = observe(script, [sys.argv[1]])
    expected = [script.differs.get(observation, observation) for observation in node]
    if ours != expected or any(it.startswith("BROKEN") for it in node):
        fault = "it differs"
    elif not script.differs.keys() <= set(node):
        fault = "a listed difference is gone"
    elif script.differs and f"`{script.name}`" not in MANUAL:
        fault = "its difference is not in docs/servers.md"
    else:
        return True, f"{'listed' if script.differs else 'same':6} {script.name}: {'; '.join(ours)}"
    return False, f"FAILED {script.name}: {fault}\n    Node: {node}\n    ours: {ours}"


def main() -> int:
    chosen = [SCRIPTS[name] for name in sys.argv[2:] or SCRIPTS]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(judge, chosen))
    held = 0
    for script, (holds, report) in zip(chosen, results, strict=True):
        for _ in range(RETRIES):
            if not holds:
                holds, report = judge(script)
        held += holds
        print(report, flush=True)
    listed = sum(bool(script.differs) for script in chosen)
    print(f"{held} of {len(chosen)} hold; {listed} of them have a listed difference")
    return int(held != len(chosen))


if __name__ == "__main__":
    sys.exit(main())
