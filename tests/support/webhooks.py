"""An outside service that delivers to a webhook."""

import hmac

import httpx


def deliver(webhook, payload, name=None, event="workflow_run"):
    signature = hmac.new(webhook["secret"].encode(), payload, "sha256").hexdigest()
    headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": event}
    if name:
        headers["X-GitHub-Delivery"] = name
    return httpx.post(webhook["url"], content=payload, headers=headers, trust_env=False, verify=False)
