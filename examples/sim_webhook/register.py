"""Point one inbox's mail at a Sim Webhook trigger: python register.py SIM_URL INBOX_ID"""

import os
import sys

import httpx

if len(sys.argv) != 3 or not {"POSTWICKET_OWNER_KEY", "SIM_WEBHOOK_TOKEN"} <= os.environ.keys():
    sys.exit(f"{__doc__}\nSet POSTWICKET_OWNER_KEY and SIM_WEBHOOK_TOKEN first.")

answer = httpx.post(
    os.environ.get("POSTWICKET_URL", "http://127.0.0.1:3000").rstrip("/") + "/v1/webhooks",
    headers={"Authorization": f"Bearer {os.environ['POSTWICKET_OWNER_KEY']}"},
    json={
        "url": sys.argv[1],
        "inbox_ids": [sys.argv[2]],
        "events": ["message.received", "message.released"],
        "payload": "envelope",
        "headers": {"Authorization": f"Bearer {os.environ['SIM_WEBHOOK_TOKEN']}"},
    },
    trust_env=False,
)
if answer.is_error:
    sys.exit(answer.json()["error"]["message"])
print(f"Webhook {answer.json()['id']} will start the workflow for each mail.")
