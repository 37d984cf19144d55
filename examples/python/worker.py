"""A worker for the application "charge" of ../erp/order.xpdl.

    WFMC_URL=http://127.0.0.1:8470 WFMC_TOKEN=... python3 worker.py
"""

import json
import os
import sys
import time
from decimal import Decimal
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

URL, TOKEN = os.environ["WFMC_URL"], os.environ["WFMC_TOKEN"]


class Refused(Exception):
    """The server said no, and would say so again."""


def charge(amount, idempotency_key):
    # A step may run twice. Give the key to the payment provider, so that it charges once.
    return {"receipt": f"paid {amount}"}


def post(path, body):
    """Calls the server, and keeps trying while it is away."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    while True:
        try:
            with urlopen(Request(URL + path, json.dumps(body).encode(), headers), timeout=60) as reply:
                return json.loads(reply.read() or "{}", parse_float=Decimal)  # 100.00 keeps its digits
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code < 500:
                raise Refused(error.read().decode()) from None
            print(f"{path}: {error}", file=sys.stderr)
            time.sleep(1)


def work(job):
    try:
        verb, report = "complete", {"result": charge(job["inputs"]["amount"], job["idempotency_key"])}
    except Exception as error:
        verb, report = "fail", {"message": repr(error)}
    try:
        post(f"/v1/activities/{job['activity_id']}/{verb}", {"attempt": job["attempt"], **report})
    except Refused as refusal:  # as when the lease ran out, or the process was aborted
        print(refusal, file=sys.stderr)


if __name__ == "__main__":
    while True:
        for job in post("/v1/work/claim", {"applications": ["charge"], "wait": "30s", "lease": "1m"})["items"]:
            work(job)
