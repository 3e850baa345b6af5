"""Tokens for OAUTHBEARER: from an OAuth endpoint, from a file, or signed for Amazon MSK."""

import base64
import functools
import http.client
import json
import os
import re
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import missing_extra

ASSUMED_LIFETIME = 60  # seconds, for a token that does not state its own
RENEW_AT = 0.5  # of a token's lifetime
MOST_ANSWER_BYTES = 2**20
MSK_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


class Token(NamedTuple):
    text: str
    expires_at: float


@dataclass(frozen=True, repr=False)
class OAuth:
    """The client credentials grant of RFC 6749, or a `file:` URL that holds the token."""

    url: str
    client_id: str = ""
    client_secret: str = ""
    scope: str = ""
    extensions: tuple[tuple[str, str], ...] = ()

    def fetch(self, servers: str) -> Token:
        address = urllib.parse.urlsplit(self.url)
        try:
            if address.scheme == "file":
                text = Path(urllib.request.url2pathname(address.path)).read_text().strip()
                return Token(text, time.time() + ASSUMED_LIFETIME)
            return self._request()
        except urllib.error.HTTPError as error:
            cause = f"it answered {error.code}"
            if error.code in (400, 401, 403):
                cause = f"it refused the client id, the secret or the scope ({error.code})"
        except OSError as error:
            cause = str(getattr(error, "reason", None) or error.strerror or error)
        except (ValueError, KeyError, TypeError, http.client.HTTPException):
            cause = "its answer holds no access_token"
        place = address.hostname or "its file"
        raise ConnectorError(f"cannot get a token for Kafka from {place}: {cause}")

    def _request(self) -> Token:
        form = {"grant_type": "client_credentials"}
        if self.scope:
            form["scope"] = self.scope
        request = urllib.request.Request(self.url, urllib.parse.urlencode(form).encode())
        login = base64.b64encode(f"{self.client_id}:{self.client_secret}".encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {login}")
        with urllib.request.urlopen(request, timeout=10) as response:
            answer = json.loads(response.read(MOST_ANSWER_BYTES))
        text = answer["access_token"]
        return Token(text, time.time() + float(answer.get("expires_in", ASSUMED_LIFETIME)))


@dataclass(frozen=True, repr=False)
class MskIam:
    """AWS's signer finds the credentials, where AWS's other tools look for them."""

    profile: str = ""
    role: str = ""
    session: str = ""
    extensions: tuple[tuple[str, str], ...] = field(default=(), init=False)

    def fetch(self, servers: str) -> Token:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer
            from botocore.exceptions import BotoCoreError, ClientError
        except ModuleNotFoundError:
            raise ConnectorError(
                missing_extra("MSK's IAM", "msk", "aws-msk-iam-sasl-signer-python")
            ) from None
        region = _region(servers)
        try:
            if self.role:
                session = self.session or "stream-perceptron"
                text, expiry = signer.generate_auth_token_from_role_arn(region, self.role, session)
            elif self.profile:
                text, expiry = signer.generate_auth_token_from_profile(region, self.profile)
            else:
                text, expiry = signer.generate_auth_token(region)
        except AttributeError:  # the signer's way of saying so
            raise ConnectorError("cannot sign in to MSK: found no AWS credentials") from None
        except (BotoCoreError, ClientError, ValueError) as error:
            raise ConnectorError(f"cannot sign in to MSK: {error}") from None
        return Token(text, expiry / 1000)


def _region(servers: str) -> str:
    if found := MSK_HOST.search(servers):
        return found[1]
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    raise ConnectorError(f"cannot tell the AWS region from {servers}: set AWS_REGION")


@functools.cache
def token_supply(issuer: OAuth | MskIam, servers: str) -> Callable[[], Token]:
    """A function that gives a valid token. All the clients of a process share it."""
    lock, token, renew_at = threading.Lock(), Token("", 0), 0.0

    def current() -> Token:
        nonlocal token, renew_at
        with lock:
            if (now := time.time()) >= renew_at:
                try:
                    token = issuer.fetch(servers)
                    renew_at = now + (token.expires_at - now) * RENEW_AT
                except ConnectorError:
                    if time.time() >= token.expires_at:
                        raise
            return token

    return current
