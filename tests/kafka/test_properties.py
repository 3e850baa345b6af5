"""The file that --kafka-config names."""

import pytest

from stream_perceptron.connectors._kafka.settings import KafkaOptions, read_properties

LOGIN = {"sasl_plain_username": "al", "sasl_plain_password": "s3 cr#t="}


def settings(tmp_path, text):
    (path := tmp_path / "client.properties").write_bytes(text.encode())
    return KafkaOptions(given=read_properties(path)).settings()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# mine\r\n\r\nsasl.username = al\r\nsasl_plain_password=s3 cr#t=",
        'sasl.jaas.config=Module required username="al" password="s3 cr#t=";',
        "sasl.jaas.config=Module required username='al' password='s3 cr#t=';",
        'sasl.jaas.config=Module required \\\n  username="al" \\\n  password="s3 cr#t=";\n',
    ],
)
def test_a_login_as_kafkas_own_tools_take_it_is_read(tmp_path, text):
    assert settings(tmp_path, text) == LOGIN


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\nhunter2", "line 2 is not NAME=VALUE"), ("sasl.jaas.config=hunter2", "needs a quoted")],
)
def test_a_bad_line_is_refused_without_being_shown(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        settings(tmp_path, text)
    assert "hunter2" not in str(refusal.value)
