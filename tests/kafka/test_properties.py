"""The file that --kafka-config names."""

import pytest

from stream_perceptron.connectors._kafka.properties import read_properties
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._kafka.tokens import MskIam, OAuth

LOGIN = {"sasl_plain_username": "al", "sasl_plain_password": "s3 cr#t="}


def options(tmp_path, text):
    (path := tmp_path / "client.properties").write_bytes(text.encode())
    return KafkaOptions(given=read_properties(path))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# mine\r\n\r\nsasl.username = al\r\nsasl_plain_password=s3 cr#t=",
        "sasl.username: al  \nsasl.password s3\\ cr\\#t\\=",
        "! mine \\\nsasl.username=\\u0061l\rsasl.password=s3 \\\r\n  cr#t=",
        'sasl.jaas.config=Module required username="al" password="s3 cr#t=";',
        "sasl.jaas.config=Module required username='al' password='s3 cr#t=';",
        'sasl.jaas.config=a.Module   required username=al password = "s3 cr#t=" ;',
        r"sasl.jaas.config=Module required username\=\"al\" password\=\"s3 cr\#t\=\";",
        'sasl.jaas.config=Module required \\\n  username="al" \\\n  password="s3 cr#t=";\n',
    ],
)
def test_a_login_as_kafkas_own_tools_take_it_is_read(tmp_path, text):
    assert options(tmp_path, text).settings() == LOGIN


@pytest.mark.parametrize(
    ("line", "password"),
    [
        (r"sasl.password=ab\\", "ab\\"),
        (r"sasl.password=a\b\ux", r"a\b\ux"),
        ("sasl.password=på", "på"),
        (r'sasl.jaas.config=M required password="a\"b";', 'a"b'),
        (r'sasl.jaas.config=M required password="a\\" b";', 'a" b'),
        (r'sasl.jaas.config=M required password="a\\\\";', "a\\"),
        ("""sasl.jaas.config=M required password="it's; username='x'";""", "it's; username='x'"),
    ],
)
def test_an_awkward_password_is_kept_and_leaves_the_next_line_alone(tmp_path, line, password):
    found = options(tmp_path, f"{line}\nclient.id=me").settings()
    assert found == {"sasl_plain_password": password, "client_id": "me"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nhunter2", "line 2 is not NAME=VALUE"),
        ("a=1\\\n2\npassword hunter2", "line 3 is not NAME=VALUE"),
        ("sasl.jaas.config=hunter2", "not of the form"),
        ('sasl.jaas.config=M required password="hunter2;', "not of the form"),
        ('sasl.jaas.config=M required awsRoleExternalId="hunter2";', "AWS profile"),
        ("acks=hunter2", "acks cannot be changed"),
        ("ssl.keystore.location=hunter2.jks", "export it to PEM"),
        ("sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.client.secret=hunter2", "endpoint.url"),
    ],
)
def test_a_bad_line_is_refused_without_being_shown(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        options(tmp_path, text).settings()
    assert "hunter2" not in str(refusal.value)


def test_registry_settings_are_set_apart_and_the_environment_wins(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_BASIC_AUTH_USER_INFO", "key:hunter2")
    text = "schema.registry.url=https://r\nschema.registry.basic.auth.user.info=a:b\nacks=all"
    found = options(tmp_path, text)
    assert found.registry_settings() == {"url": "https://r", "basic.auth.user.info": "key:hunter2"}
    assert (found.settings(), repr(found)) == ({}, "KafkaOptions(client='kafka-python')")


def test_java_and_librdkafka_describe_the_same_token(tmp_path):
    common = "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=https://idp/t\n"
    java = "sasl.jaas.config=M required clientId='i' clientSecret='s' scope='k' extension_a='1';"
    names = {"method": "oidc", "client.id": "i", "client.secret": "s", "scope": "k"}
    librdkafka = "".join(f"sasl.oauthbearer.{name}={value}\n" for name, value in names.items())
    for text in (java, librdkafka + "sasl.oauthbearer.extensions=a=1"):
        assert options(tmp_path, common + text).settings() == {
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_oauth_token_provider": OAuth("https://idp/t", "i", "s", "k", (("a", "1"),)),
        }


def test_msks_role_is_taken_from_its_jaas_line(tmp_path):
    jaas = 'IAMLoginModule required awsRoleArn="arn:r" awsRoleSessionName="s" awsStsRegion="x";'
    found = options(tmp_path, f"sasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config={jaas}").settings()
    assert found["sasl_oauth_token_provider"] == MskIam(role="arn:r", session="s")


def test_a_pem_store_is_used(tmp_path):
    text = "ssl.truststore.type=PEM\nssl.truststore.location=ca.pem"
    assert options(tmp_path, text).settings() == {"ssl_cafile": "ca.pem"}
