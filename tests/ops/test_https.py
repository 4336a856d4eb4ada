"""Reaching the coordinator from elsewhere: HTTPS, a proxy, and `otagh login`."""

import json
import re
import signal
import ssl
import stat

import httpx
import pytest

from coordinator.config import _free_port, load_config
from protocol.errors import Refusal
from protocol.home import Home
from tests.ops.machines import certificate, configure, refused
from tests.support.stack import until

PASSWORD = " گذرواژهٔ دراز "


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('listen = "0.0.0.0:80"\npublic_url = "https://a.example"', "listen: plain HTTP"),
        ('public_url = "http://a.example"', "public_url: plain HTTP"),
        ('public_url = "http://127.0.0.1.example"', "public_url: plain HTTP"),
        ('public_url = "https://a.example/otagh"', "no path"),
        ('public_url = "https://a.example:x"', "not HOST"),
        ('listen = "[::]"', "give a port.*plain HTTP.*needs public_url"),
        ('tls_cert = "a"', "go together.*needs listen"),
        ('trusted_proxies = ["*"]', "not an IP address"),
    ],
)
def test_an_unsafe_or_mistaken_config_is_refused(tmp_path, text, cause):
    Home(tmp_path).coordinator_config.write_text(text)
    with pytest.raises(Refusal, match=cause):
        load_config(Home(tmp_path))


def test_plain_http_can_be_allowed(tmp_path):
    text = 'listen = "0.0.0.0:80"\npublic_url = "HTTP://A.example:80/"\nallow_plain_http = true'
    Home(tmp_path).coordinator_config.write_text(text)
    assert load_config(Home(tmp_path)).url == "http://a.example"


def test_login_over_https_and_a_renewed_certificate(idle, machine):
    address, laptop = f"127.0.0.1:{_free_port()}", machine("laptop")
    url, cert = f"https://{address}", certificate(idle.home, "127.0.0.1")
    configure(
        idle.home / "coordinator.toml", listen=address, public_url=url, tls_cert="cert.pem", tls_key="key.pem"
    )
    idle.start_coordinator()
    link = idle.sign_in_link()
    assert link.startswith(url)
    with httpx.Client(verify=ssl.create_default_context(cafile=cert), trust_env=False) as panel:
        assert "; Secure" in panel.get(link).headers["set-cookie"]
        change = {"url": f"{url}/api/me/password", "json": {"password": PASSWORD}}
        assert panel.put(**change, headers={"origin": "https://127.0.0.1:1"}).status_code == 403
        assert panel.put(**change, headers={"origin": url}).is_success

    login = ["login", address, "--name", "Owner", "--ca-file", cert]
    assert "not trusted" in refused(laptop.run(*login[:4], input=PASSWORD))
    assert "wrong name or password" in refused(laptop.run(*login, input="wrong"))
    assert laptop.cli(*login, input=f"{PASSWORD}\r\n") == {"url": url, "name": "owner"}
    saved = Home(laptop.home).credentials
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    token = idle.client(json.loads(saved.read_text())["token"])
    assert token.post("/api/tokens").status_code == 403  # as for all that only the panel does
    assert not idle.client().post("/api/login", json={"name": "owner", "password": PASSWORD}).cookies

    (idle.home / "key.pem").write_text("damaged")
    idle.processes["coordinator"].send_signal(signal.SIGHUP)
    until(lambda: "keeping the old config: cannot use tls_cert" in idle.log_of("coordinator"))
    laptop.cli("logout")
    assert not saved.exists()
    assert token.get("/api/me").status_code == 401

    certificate(idle.home, "127.0.0.1")
    idle.processes["coordinator"].send_signal(signal.SIGHUP)
    until(lambda: "reloaded" in idle.log_of("coordinator"))
    laptop.cli(*login, input=PASSWORD)


def test_an_invitation_leads_to_the_public_url_and_is_accepted_over_https(idle):
    address = f"127.0.0.1:{_free_port()}"
    url, cert = f"https://{address}", certificate(idle.home, "127.0.0.1")
    configure(
        idle.home / "coordinator.toml", listen=address, public_url=url, tls_cert="cert.pem", tls_key="key.pem"
    )
    idle.start_coordinator()
    idle.cli("staff", "add", "colleague")
    link = idle.cli("staff", "invite", "colleague")["link"]
    assert link.startswith(f"{url}/invitation/")
    trusting = ssl.create_default_context(cafile=cert)
    with httpx.Client(base_url=url, verify=trusting, trust_env=False, headers={"origin": url}) as browser:
        assert "text/html" in browser.get(link).headers["content-type"]
        invitation = f"/api/invitations/{link.rpartition('/')[2]}"
        assert browser.get(invitation).json()["name"] == "colleague"
        assert "; Secure" in browser.post(invitation, json={"password": PASSWORD}).headers["set-cookie"]
        assert browser.get("/api/me").json()["name"] == "colleague"


def test_login_with_a_token_keeps_only_a_good_one(alone, machine):
    laptop, token = machine("laptop"), alone.cli("token")["token"]
    # With no token on its input, this could not go on to connect even if the address were let through.
    assert "plain HTTP" in refused(laptop.run("login", "http://otagh.invalid"))
    assert "unknown or revoked" in refused(laptop.run("login", alone.url, input="otagh_wrong"))
    assert "copy it again" in refused(laptop.run("login", alone.url, input="توکن"))
    assert not Home(laptop.home).credentials.exists()
    laptop.cli("login", alone.url, input=f"\ufeff{token} \n")
    assert laptop.cli("room", "list") == []
    laptop.cli("logout")
    assert alone.get("me")["owner"]  # a token that was pasted may have other users
    assert "signs itself in" in refused(alone.run("login", alone.url, input=token))


def test_behind_a_proxy_each_client_is_told_apart(idle):
    url = "https://otagh.example"
    configure(idle.home / "coordinator.toml", public_url=url, trusted_proxies=["127.0.0.1"])
    idle.start_coordinator()

    def guess(client, host="otagh.example", origin=url):
        headers = {"host": host, "origin": origin, "x-forwarded-for": f"192.0.2.99, {client}"}
        body = {"name": "owner", "password": "wrong"}
        return idle.api.post("/api/login", json=body, headers=headers).status_code

    assert guess("192.0.2.7", host="other.example") == 403
    assert guess("192.0.2.7", host="[") == 400
    assert guess("192.0.2.7", origin="http://otagh.example") == 403
    assert guess("192.0.2.7") == 401
    assert guess("192.0.2.8", host="127.0.0.1") == 401  # as from a proxy that rewrites the host
    until(lambda: idle.log_of("coordinator").count("sign-in failed from") >= 2)
    assert re.findall("sign-in failed from (.*)", idle.log_of("coordinator")) == ["192.0.2.7", "192.0.2.8"]
