"""Requests per second and the 99th percentile of `surefit serve`, measured with wrk on loopback.

    python benchmarks/serving.py MODEL DATA [--workers 1] [--seconds 10]

The requests cycle through the rows of DATA. wrk shares the machine with the server. One connection
shows the delay of a request that waits for no other; sixteen show what the server can carry.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import surefit

# Rows in a request, and connections.
LOADS = ((1, 1), (1, 16), (100, 16))
MOST_BODIES = 500
SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def wait_for(url: str, server: subprocess.Popen[str]) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        try:
            direct.open(f"{url}/health").close()
            return
        except OSError:
            time.sleep(0.2)
    sys.exit("The server stopped.")


def run_wrk(url: str, bodies: list[str], connections: int, seconds: int) -> list[float]:
    """Requests per second, the median and 99th percentile in ms, and the count of failures."""
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "post.lua"), Path(folder, "bodies")
        script.write_text(SCRIPT)
        lines.write_text("\n".join(bodies))
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "-s", str(script)]
        command = ["wrk", *flags, f"{url}/predict", "--", str(lines)]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [float(figure) for figure in output.splitlines()[-1].split()]


def measure(url: str, rows: list[dict[str, object]], seconds: int) -> None:
    print("rows  connections  requests/s  median ms  99th percentile ms")
    for size, connections in LOADS:
        starts = range(0, max(len(rows) - size, 0) + 1, size)[:MOST_BODIES]
        bodies = [json.dumps({"rows": rows[i : i + size]}, default=str) for i in starts]
        run_wrk(url, bodies, connections, 1)  # to warm up
        rate, median, slow, failures = run_wrk(url, bodies, connections, seconds)
        if failures:
            sys.exit(f"{failures:.0f} requests failed, so the figures would mean nothing.")
        print(f"{size:4}  {connections:11}  {rate:10,.0f}  {median:9.1f}  {slow:18.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--workers", default="1")
    parser.add_argument("--seconds", type=int, default=10)
    arguments = parser.parse_args()
    if shutil.which("wrk") is None:
        sys.exit("This needs wrk. On Debian: apt-get install wrk")
    columns = list(surefit.load(arguments.model).columns)
    rows = surefit.read(arguments.data).select(columns).head(100 * MOST_BODIES).to_dicts()
    flags = ["--port", "0", "--workers", arguments.workers]
    command = [sys.executable, "-m", "surefit", "serve", arguments.model, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = server.stderr.readline()
            address = re.search(r"http://\S+", said) or sys.exit(said)
            wait_for(address[0], server)
            measure(address[0], rows, arguments.seconds)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
