import pytest
from served_models import ROW, answer, client_of, fitted

TOKEN = "a:long-secret"
GUARDED = [("GET", "/"), ("GET", "/model"), ("GET", "/openapi.json")]
GUARDED += [("POST", "/"), ("POST", "/predict"), ("POST", "/explain")]


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_a_token_guards_every_path_that_tells_of_the_model(method, path):
    client = client_of(fitted("number"), TOKEN)

    def send(**options):
        return client.request(method, path, json={"rows": [ROW]}, **options)

    for wrong in (
        "",
        "Bearer",
        f"Bearer {TOKEN}x",
        f"Bearer {TOKEN[:-1]}",
        TOKEN,
        "Basic !a",
        "Bearer é",
    ):
        refused = send(headers={"Authorization": wrong.encode()})
        assert answer(refused, 401) and "size" not in refused.text
        assert refused.headers["WWW-Authenticate"].startswith("Basic")
    assert send(auth=(TOKEN, "")).status_code == 401
    for right in (
        send(headers={"Authorization": f"Bearer {TOKEN}", "Host": "a.test"}),
        send(auth=("", TOKEN)),
    ):
        assert right.status_code == 200 and TOKEN not in right.text
    assert answer(client.get("/health")) == {"status": "ok"}


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_without_a_token_only_loopback_names_are_answered(method, path):
    client = client_of(fitted("number"))
    hosts = dict.fromkeys(["localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000"], 200)
    hosts |= dict.fromkeys(["a.test", "localhost.a.test", "127.0.0.1.a.test:80", "[", ""], 403)
    for host, status in hosts.items():
        found = client.request(method, path, json={"rows": [ROW]}, headers={"Host": host})
        assert found.status_code == status, host


def test_another_site_may_link_but_not_post():
    client = client_of(fitted("number"), headers={"Sec-Fetch-Site": "cross-site"})
    assert client.get("/").status_code == 200
    answer(client.post("/predict", json={"rows": [ROW]}), 403)
