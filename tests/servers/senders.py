"""Signs webhook deliveries with the senders' own packages.

It reads a JSON array of `{"kind", "secret", "id", "body", "age"}`, and prints an array of their headers.
"""

import json
import sys
import time
from datetime import datetime
from typing import Any

from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook
from stripe import WebhookSignature


def headers(delivery: dict[str, Any]) -> dict[str, str]:
    secret, body, sent = delivery["secret"], delivery["body"], int(time.time()) - delivery["age"]
    if delivery["kind"] == "stripe":
        return {"Stripe-Signature": WebhookSignature.generate_signature_header(body, secret, sent)}
    if delivery["kind"] == "slack":
        signature = SignatureVerifier(secret).generate_signature(timestamp=str(sent), body=body)
        return {"X-Slack-Request-Timestamp": str(sent), "X-Slack-Signature": signature}
    if delivery["kind"] == "challenge":
        return {"webhook-challenge-response": Webhook(secret).endpoint_verification_response(body)}
    signature = Webhook(secret).sign(delivery["id"], datetime.fromtimestamp(sent).astimezone(), body)
    return {"webhook-id": delivery["id"], "webhook-timestamp": str(sent), "webhook-signature": signature}


json.dump([headers(delivery) for delivery in json.load(sys.stdin)], sys.stdout)
