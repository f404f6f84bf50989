"""Verifies a delivery with the Standard Webhooks library, and prints its payload."""

import json
import sys

from standardwebhooks import Webhook

given = json.load(sys.stdin)
print(json.dumps(Webhook(given["secret"]).verify(given["body"], given["headers"])))
