"""Verifies a passport and a receipt with PyJWT. Reads its input as JSON on standard input."""

import json
import sys

import jwt

given = json.load(sys.stdin)
keys = jwt.PyJWKSet.from_dict(given["jwks"])


def key_for(token):
    return keys[jwt.get_unverified_header(token)["kid"]].key


passport, receipt = given["passport"], given["receipt"]
claims = jwt.decode(
    passport,
    key_for(passport),
    algorithms=["EdDSA"],
    audience="procura",
    issuer=given["issuer"],
    options={"require": ["exp", "sub", "jti", "act"]},
)
entry = jwt.decode(receipt, key_for(receipt), algorithms=["EdDSA"])

leaf = jwt.PyJWS().decode(receipt, key_for(receipt), algorithms=["EdDSA"])
assert leaf == json.dumps(entry, sort_keys=True, separators=(",", ":")).encode()

try:
    jwt.decode(receipt, key_for(passport), algorithms=["EdDSA"])
except jwt.InvalidSignatureError:
    print(json.dumps({"passport": claims["jti"], "entry": entry}))
else:
    sys.exit("a receipt verified under the passports' key")
