"""Connecting to an S3 bucket with the standard AWS_* variables."""

import os
from datetime import timedelta
from urllib.parse import urlsplit

from obstore.store import S3Store

_ROLES = ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI")
_RETRY_SECONDS = 30  # long enough for a server to restart


def connect(location: str) -> S3Store:
    """Raises ValueError with a message for the user."""
    url, environment = urlsplit(location), os.environ
    if url.scheme != "s3" or not url.netloc or url.query or "@" in location:
        raise ValueError("a store is a folder or s3://BUCKET/PREFIX; keys belong in AWS_* variables")
    has_keys = environment.get("AWS_ACCESS_KEY_ID") and environment.get("AWS_SECRET_ACCESS_KEY")
    if not has_keys and not any(map(environment.get, _ROLES)):  # obstore would ask a metadata service
        raise ValueError(
            f"{location} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "and AWS_ENDPOINT_URL unless the server is Amazon's"
        )
    endpoint = environment.get("AWS_ENDPOINT_URL") or environment.get("AWS_ENDPOINT") or ""
    return S3Store(
        url.netloc,
        prefix=url.path.strip("/") or None,
        region=environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION") or "us-east-1",
        unsigned_payload=True,  # markers hold checksums, so hashing each map again buys nothing
        client_options={"allow_http": endpoint.startswith("http://"), "timeout": timedelta(minutes=5)},
        retry_config={
            "max_retries": 100,
            "retry_timeout": timedelta(seconds=_RETRY_SECONDS),
            "backoff": {
                "init_backoff": timedelta(seconds=0.1),
                "max_backoff": timedelta(seconds=1),
                "base": 2,
            },
        },
    )
