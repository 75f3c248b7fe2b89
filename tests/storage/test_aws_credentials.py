"""Where AWS credentials and regions come from, and that secrets stay out of every output.

SeaweedFS checks each signature. Stand-ins play the services that hand out temporary credentials, and the store that
takes them.
"""

import hashlib
import json
import sys

import pytest
from stand_ins import get, serving
from storage_support import ids, put

from proxy import answer
from seaweed import KEY_ID, SECRET

SQL = "FROM 's3://data/seven.parquet'"
KEYS = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
ISSUED = "ASIAISSUED0000000000"
FAR = "2099-01-01T00:00:00Z"
ROLE = "arn:aws:iam::123456789012:role/reader"


@pytest.fixture
def keyless(bare, seaweed, proxy, tmp_path):
    """It knows the server, but has no credentials."""
    put(seaweed, {"seven.parquet": ids(7)})
    files = {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials")}
    return bare.using(environment={"AWS_ENDPOINT_URL": proxy.endpoint, "HOME": str(tmp_path), **files})


def test_keys_come_from_properties_or_variables(keyless, seaweed, proxy):
    wrong = {"AWS_ACCESS_KEY_ID": "other", "AWS_SECRET_ACCESS_KEY": "other", "AWS_SESSION_TOKEN": "other"}
    for prefix in ("s3", "client"):
        keys = {f"{prefix}.access-key-id": KEY_ID, f"{prefix}.secret-access-key": SECRET}
        assert keyless.using(properties=keys, environment=wrong).rows(SQL) == ["7"]
    assert keyless.using(environment=seaweed.environment(proxy.endpoint)).rows(SQL) == ["7"]
    assert "must be set together" in keyless.using(properties={"s3.access-key-id": KEY_ID}).error(SQL)


def test_keys_region_and_endpoint_come_from_a_profile(bare, keyless, proxy, tmp_path):
    (tmp_path / "credentials").write_text(f"[work]\n{KEYS}")
    (tmp_path / "config").write_text(f"[profile work]\nregion = eu-west-3\nendpoint_url = {proxy.endpoint}\n")
    # Should the profile's endpoint be missed, the request goes to this proxy and not to Amazon.
    environment = {name: value for name, value in keyless.environment.items() if name != "AWS_ENDPOINT_URL"}
    nilas = bare.using(environment=environment | {"https_proxy": proxy.endpoint, "HTTPS_PROXY": proxy.endpoint})
    assert nilas.using(environment={"AWS_PROFILE": "work"}).rows(SQL) == ["7"]
    assert nilas.using(properties={"s3.profile-name": "work"}).rows(SQL) == ["7"]
    assert all("/eu-west-3/s3/" in request.headers["authorization"] for request in proxy.requests)
    assert "profile 'play' gives no credentials" in keyless.using(properties={"s3.profile-name": "play"}).error(SQL)


def test_keys_come_from_a_process(keyless, tmp_path):
    keys = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET}
    (tmp_path / "keys.py").write_text(f"print({json.dumps(keys)!r})")
    (tmp_path / "config").write_text(f"[default]\ncredential_process = {sys.executable} {tmp_path / 'keys.py'}\n")
    assert keyless.rows(SQL) == ["7"]


def issuer(asked):
    """Plays STS, SSO's portal, and the services of a container and an instance."""

    def issue(request):
        asked.append(request)
        action = request.query.get("Action") or ("AssumeRoleWithWebIdentity" if request.body else "")
        if action:
            keys = f"<AccessKeyId>{ISSUED}</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>"
            keys += f"<SessionToken>issued</SessionToken><Expiration>{FAR}</Expiration>"
            result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
            body = f"<{action}Response>{result}</{action}Response>"
        elif "role_name" in request.query:
            keys = {"accessKeyId": ISSUED, "secretAccessKey": SECRET, "sessionToken": "issued"}
            body = json.dumps({"roleCredentials": keys | {"expiration": 4_000_000_000_000}})
        elif request.key.endswith(("api/token", "security-credentials/")):
            body = "name"
        else:
            keys = {"AccessKeyId": ISSUED, "SecretAccessKey": SECRET, "Token": "issued"}
            body = json.dumps(keys | {"Code": "Success", "Expiration": FAR})
        return 200, body.encode(), {}

    return issue


@pytest.mark.parametrize("source", ["container", "instance", "web identity", "role", "sso"])
def test_keys_come_from_a_service(keyless, tmp_path, source):
    asked, start = [], "https://portal.example/start"
    (tmp_path / "token").write_text("identity")
    if source == "sso":
        cache = tmp_path / f".aws/sso/cache/{hashlib.sha1(start.encode()).hexdigest()}.json"
        cache.parent.mkdir(parents=True)
        cache.write_text(json.dumps({"accessToken": "signed-in", "expiresAt": FAR}))
        account = "sso_region = us-east-1\nsso_account_id = 123456789012\nsso_role_name = reader"
        (tmp_path / "config").write_text(f"[default]\nsso_start_url = {start}\n{account}\n")

    def store(request):
        is_issued = f"={ISSUED}/" in request.headers["Authorization"] and request.headers["x-amz-security-token"]
        return get(request, {"data/seven.parquet": ids(7)}) if is_issued and not request.query else (403, b"", {})

    with serving(issuer(asked)) as url, serving(store) as endpoint:
        web_identity = {"AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"), "AWS_ROLE_ARN": ROLE}
        environment = {
            "container": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/keys"},
            "instance": {"AWS_EC2_METADATA_DISABLED": "false"},
            "web identity": web_identity,
            "role": {"AWS_ACCESS_KEY_ID": "other", "AWS_SECRET_ACCESS_KEY": "other"},
            "sso": {},
        }[source]
        names = ["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_ENDPOINT_URL_STS", "AWS_SSO_ENDPOINT"]
        environment |= dict.fromkeys([*names, "https_proxy", "HTTPS_PROXY"], url) | {"AWS_ENDPOINT_URL_S3": endpoint}
        done = keyless.using(environment=environment, properties={"s3.role-arn": ROLE} if source == "role" else {}).run(
            SQL
        )
    assert done.stdout.splitlines()[1:] == ["7"], done.stderr
    assert asked


def test_without_credentials_requests_are_unsigned_and_the_instance_is_not_asked(keyless, proxy):
    asked = []
    with serving(issuer(asked)) as url:
        error = keyless.using(environment={"AWS_EC2_METADATA_SERVICE_ENDPOINT": url}).error(SQL)
    assert "403 Forbidden (AccessDenied); no AWS credentials were found" in error
    assert not asked
    assert proxy.requests
    assert not any("authorization" in request.headers for request in proxy.requests)


def test_anonymous_requests_are_unsigned_although_there_are_keys(keyless, seaweed, proxy):
    nilas = keyless.using(environment=seaweed.environment(proxy.endpoint), properties={"s3.anonymous": "True"})
    assert "AccessDenied" in nilas.error(SQL)
    assert not any("authorization" in request.headers for request in proxy.requests)


def test_a_redirect_takes_no_token_to_another_server(nilas, proxy):
    asked = []
    with serving(lambda request: asked.append(request) or (404, b"", {})) as other:
        proxy.fault = lambda _: answer("307 Temporary Redirect", headers=f"Location: {other}/x\r\n")
        assert "307 Temporary Redirect" in nilas.error(SQL)
    assert not asked


def test_a_bucket_is_followed_to_its_region(nilas, keyless, proxy):
    moved = answer("301 Moved Permanently", headers="x-amz-bucket-region: eu-north-1\r\n")
    proxy.fault = lambda request: None if "/eu-north-1/" in request.headers["authorization"] else moved
    assert nilas.rows(SQL) == ["7"]
    assert sum("/us-east-1/" in request.headers["authorization"] for request in proxy.requests) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("s3.endpoint", "http://user:hush@127.0.0.1:1"),
        ("s3.endpoint", "ftp://hush"),
        ("s3.region", "hush hush"),
        ("s3.session-token", "hush\nhush"),
        ("s3.secret-access-key", "hush"),
        ("s3.request-timeout", "hush"),
        ("s3.anonymous", "hush"),
        ("s3.proxy-uri", "http://user:hush@["),
    ],
)
def test_a_wrong_property_is_refused_without_its_value(nilas, keyless, name, value):
    error = nilas.using(properties={name: value}).error(SQL)
    assert "s3://data/seven.parquet" in error
    assert "hush" not in error


def test_what_a_server_quotes_of_a_request_is_not_shown(nilas, proxy):
    quoting = b"<Error><Code>SignatureDoesNotMatch</Code><CanonicalRequest>token:hush</CanonicalRequest></Error>"
    proxy.fault = lambda _: answer("403 Forbidden", quoting)
    error = nilas.using(properties={"s3.session-token": "hush"}).error(SQL)
    assert "SignatureDoesNotMatch" in error
    assert "hush" not in error


def test_keys_in_a_url_are_refused_and_not_shown(nilas):
    error = nilas.error("FROM 's3a://id:hush/hush@data/seven.parquet'")
    assert "s3a://data/seven.parquet" in error
    assert "hush" not in error
