"""The way to the provider and back, with all that can go wrong on it."""

import base64
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.hosted import PROVIDER_KEY
from tests.support.stand_in_issuer import CLIENT_SECRET, new_key


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def by_hand(alg, secret=None):
    def sign(claims):
        text = ".".join(_encoded(json.dumps(part).encode()) for part in ({"alg": alg, "kid": "first"}, claims))
        return f"{text}.{_encoded(hmac.digest(secret, text.encode(), 'sha256')) if secret else ''}"

    return sign


FORGERIES = {
    "another key": lambda issuer: {"sign": lambda claims: issuer.sign(claims, new_key("first"))},
    "no signature": lambda issuer: {"sign": by_hand("none")},
    "the public key as a secret": lambda issuer: {"sign": by_hand("HS256", issuer.key.as_pem(private=False))},
    "the client secret as a key": lambda issuer: {"sign": by_hand("HS256", CLIENT_SECRET.encode())},
    "not a token": lambda issuer: {"sign": lambda claims: "a.b"},
    "no token": lambda issuer: {"sign": lambda claims: None},
    "another issuer": lambda issuer: {"iss": f"{issuer.url}/other"},
    "another audience": lambda issuer: {"aud": "other"},
    "made for another party": lambda issuer: {"aud": ["guru", "other"], "azp": "other"},
    "expired": lambda issuer: {"iat": 1_700_000_000, "exp": 1_700_000_300},
    "no expiry": lambda issuer: {"exp": None},
    "no nonce": lambda issuer: {"nonce": None},
    "no subject": lambda issuer: {"sub": ""},
    "another's user info": lambda issuer: {"groups": None, "user_info": {"sub": "other", "groups": ["admins"]}},
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_or_expired_answer_is_refused(visitor, issuer, forgery):
    person = visitor()
    answer = person.sign_on(**FORGERIES[forgery](issuer))
    assert (answer.status_code, "could not be trusted" in answer.text, person.account) == (401, True, None)


def test_an_earlier_id_token_is_refused_for_its_nonce(visitor, issuer):
    person = visitor()
    person.sign_on()
    earlier = [*issuer.grants.values()][-1]["id_token"]
    assert (person.sign_on(sign=lambda claims: earlier).status_code, person.account) == (401, None)


def test_a_callback_works_only_in_the_browser_that_began_it(visitor):
    person, other = visitor(), visitor()
    callback, own = person.callback(), other.callback()
    assert other.http.get(callback).status_code == 400
    # With the other's own state, the code fails on PKCE.
    assert other.http.get(f"{callback.partition('&')[0]}&{own.partition('&')[2]}").status_code == 400
    assert other.account is None
    assert person.http.get(callback).status_code == 302


def test_a_used_callback_is_refused_by_every_worker_even_with_the_cookie_that_began_it(visitor, beside, only):
    person = visitor()
    callback = person.callback().removeprefix(beside.url)
    before = person.http.cookies["cg_dash"]
    assert person.http.get(only.url + callback).status_code == 302
    assert person.account
    for worker in (beside, only):
        thief = worker.browser()
        for cookie in (f"cg_dash={before}", f"cg_dash={before}; csrftoken={'x' * 32}"):
            assert thief.get(callback, headers={"cookie": cookie}).status_code in (400, 409)
            assert thief.get("/api/me").status_code == 401


def test_a_double_click_at_two_workers_and_back_all_lead_on(visitor, issuer, beside, only):
    person = visitor()
    callback = person.callback(to="/dashboard/settings/").removeprefix(beside.url)
    cookies, clicks = dict(person.http.cookies), [beside.browser(), only.browser()]
    issuer.asked.clear()
    for click in clicks:
        click.cookies.update(cookies)
    with ThreadPoolExecutor() as pool:
        answers = [*pool.map(lambda click: click.get(callback), clicks)]
    assert [answer.headers["location"] for answer in answers] == ["/dashboard/settings/"] * 2
    assert issuer.asked.count("/token") == 1
    # The browser may have dropped either answer.
    for answer in answers:
        person.http.cookies = answer.cookies
        assert person.account["email"] == person.email
        assert person.http.get(callback).headers["location"] == "/dashboard/settings/"


def test_each_of_two_tabs_arrives_where_it_was_going(visitor):
    person, pages = visitor(), ["/dashboard/settings/?a=1&b=%2F", "/dashboard/feedback/"]
    callbacks = [person.callback(to=page) for page in pages]
    assert [person.http.get(callback).headers["location"] for callback in callbacks] == pages


@pytest.mark.parametrize("to", ["https://other.example/", "//other.example/", "/\\other.example/"])
def test_next_never_leaves_the_service(visitor, to):
    assert visitor().sign_on(to=to).headers["location"] == "/dashboard/setup/"


def test_a_new_key_works_at_once_and_the_old_one_no_longer(visitor, issuer):
    person, old = visitor(), issuer.key
    assert person.sign_on().status_code == 302
    withdrawn = person.http.cookies.clear() or person.callback()
    issuer.key = new_key("second")
    try:
        assert person.http.get(withdrawn).status_code == 401
        assert person.sign_on().status_code == 302
    finally:
        issuer.key = old


def test_with_the_provider_down_traffic_and_sessions_go_on_and_sign_on_says_so(visitor, issuer, beside, provider):
    inside, halfway = visitor(), visitor()
    inside.sign_on()
    token, callback = inside.http.post("/api/me/tokens", json={}).json()["token"], halfway.callback()
    issuer.is_down = True
    try:
        assert beside.ask({"x-context-guru-token": token, "x-api-key": PROVIDER_KEY}).status_code == 200
        assert inside.http.get("/dashboard/settings/").status_code == 200
        for answer in (beside.browser().get("/dashboard/sign-on/"), halfway.http.get(callback)):
            assert (answer.status_code, "cannot reach Acme ID" in answer.text) == (503, True)
    finally:
        issuer.is_down = False
    assert halfway.http.get(callback).status_code == 302


def test_a_refusal_by_the_provider_is_explained_in_our_own_words(visitor):
    person = visitor()
    query = dict(parse_qsl(urlsplit(person.callback(to="/admin/")).query))
    query |= {"error": "access_denied", "error_description": "Ring this number"}
    answer = person.http.get("/dashboard/sign-on/callback/", params=query)
    assert (answer.status_code, "does not let you" in answer.text, "Ring" in answer.text) == (403, True, False)
    assert 'href="/dashboard/sign-in/?next=%2Fadmin%2F"' in answer.text


def test_the_client_secret_stays_hidden_when_the_provider_repeats_it(visitor, issuer, beside, boss):
    issuer.token_error = {"error": "invalid_client", "error_description": f"{CLIENT_SECRET} is wrong"}
    try:
        answer = visitor().sign_on()
    finally:
        issuer.token_error = None
    assert (answer.status_code, "set up wrongly" in answer.text, "invalid_client" in beside.log) == (502, True, True)
    shown = [boss.http.get(f"/api/{path}").raise_for_status().text for path in ("config", "options", "whoami")]
    stored = [file.read_bytes().decode("latin-1") for file in beside.data_dir.iterdir() if file.is_file()]
    assert not any(CLIENT_SECRET in text for text in (answer.text, beside.log, *shown, *stored))
