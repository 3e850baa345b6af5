"""Settings in Java's and librdkafka's words, put into kafka-python's. No value is ever shown."""

import functools
import logging
from typing import Any

from .properties import parse_jaas

log = logging.getLogger("stream_perceptron")

Settings = dict[str, Any]  # by names in lower case, with underscores

# kafka-python's name for each setting that librdkafka calls something else.
LIBRDKAFKA_NAMES = {
    "sasl_plain_username": "sasl_username",
    "sasl_plain_password": "sasl_password",
    "ssl_cafile": "ssl_ca_location",
    "ssl_certfile": "ssl_certificate_location",
    "ssl_keyfile": "ssl_key_location",
    "ssl_password": "ssl_key_password",
    "sasl_mechanism": "sasl_mechanisms",
}
SYNONYMS = {theirs: ours for ours, theirs in LIBRDKAFKA_NAMES.items()} | {
    "compression_codec": "compression_type",
    "sasl_oauthbearer_client_credentials_client_id": "sasl_oauthbearer_client_id",
    "sasl_oauthbearer_client_credentials_client_secret": "sasl_oauthbearer_client_secret",
}
JAAS_NAMES = {
    "username": "sasl_plain_username",
    "password": "sasl_plain_password",
    "clientId": "sasl_oauthbearer_client_id",
    "clientSecret": "sasl_oauthbearer_client_secret",
    "scope": "sasl_oauthbearer_scope",
    "serviceName": "sasl_kerberos_service_name",
    "awsProfileName": "aws_profile",
    "awsRoleArn": "aws_role",
    "awsRoleSessionName": "aws_session",
}
JAAS_WITHOUT_EFFECT = {"awsDebugCreds", "awsStsRegion", "awsMaxRetries", "awsMaxBackOffTimeMs"}
# The guarantees rest on these, so a file may only repeat the value in force.
FIXED = {
    "acks": ("all", "-1"),
    "auto_offset_reset": ("none", "error"),
    "enable_auto_commit": ("false",),
    "enable_idempotence": ("true",),
    "isolation_level": ("read_committed",),
    "group_id": (),
    "partition_assignment_strategy": (),
    "transactional_id": (),
}
SERIALIZERS = ("key_deserializer", "value_deserializer", "key_serializer", "value_serializer")
HANDLERS = ("sasl_client_callback_handler_class", "sasl_login_callback_handler_class")
WITHOUT_EFFECT = {
    *("bootstrap_servers", "metadata_broker_list"),  # the address names them
    *("auto_register_schemas", "use_latest_version", "sasl_oauthbearer_method"),
    *("ssl_truststore_password", "ssl_keystore_password", "ssl_protocol", "ssl_enabled_protocols"),
}


def spelled_out(spelling: str, value: Any) -> Settings:
    """What one line stands for."""
    name = spelling.lower().replace(".", "_")
    name = SYNONYMS.get(name, name)
    if name in FIXED or name in SERIALIZERS:
        names_java_class = name in SERIALIZERS and isinstance(value, str)
        if not names_java_class and str(value).lower() not in FIXED.get(name, ()):
            raise ValueError(f"the Kafka setting {name} cannot be changed")
        return {}
    if name == "sasl_jaas_config":
        return _login(value)
    if name == "ssl_endpoint_identification_algorithm":
        return {"ssl_check_hostname": value.lower() not in ("", "none")}
    if name == "compression_type" and str(value).lower() == "none":
        return {name: None}
    if name in WITHOUT_EFFECT:
        return {}
    return {name: value}


def _login(jaas: str) -> Settings:
    module, options = parse_jaas(jaas)
    settings, extensions = {}, []
    for name, value in options.items():
        if name in JAAS_NAMES:
            settings[JAAS_NAMES[name]] = value
        elif name.startswith("extension_"):
            extensions.append(f"{name.removeprefix('extension_')}={value}")
        elif name.startswith("aws") and name not in JAAS_WITHOUT_EFFECT:
            # Passing over it could sign in as someone else.
            raise ValueError(f"sasl.jaas.config has {name}: put that in an AWS profile instead")
    if extensions:
        settings["sasl_oauthbearer_extensions"] = ",".join(extensions)
    if module.endswith("Krb5LoginModule"):
        raise ValueError("sasl.jaas.config cannot sign in to Kerberos: remove it, and run kinit")
    return settings


def resolve_key_stores(settings: Settings) -> None:
    """Java's stores can be used only if they are PEM files."""
    trusted = settings.pop("ssl_truststore_location", None)
    trusted_is_pem = settings.pop("ssl_truststore_type", "").upper() == "PEM"
    if trusted and "ssl_cafile" not in settings:
        if trusted_is_pem:
            settings["ssl_cafile"] = trusted
        else:
            _warn_of_java_store()
    own = settings.pop("ssl_keystore_location", None)
    own_is_pem = settings.pop("ssl_keystore_type", "").upper() == "PEM"
    if own and "ssl_certfile" not in settings:
        if not own_is_pem:
            raise ValueError(
                "ssl.keystore.location is a Java key store: export it to PEM files, and name them "
                "in ssl.certificate.location and ssl.key.location"
            )
        settings["ssl_certfile"] = settings["ssl_keyfile"] = own


@functools.cache  # once is enough
def _warn_of_java_store() -> None:
    log.warning(
        "ssl.truststore.location is a Java store, so this machine's certificate authorities are "
        "trusted instead; ssl.ca.location names a PEM file of others"
    )


def resolve_tokens(settings: Settings) -> None:
    """Replaces all that describes a token by its issuer, under `sasl_oauth_token_provider`."""
    handlers = " ".join(settings.pop(name, "") for name in HANDLERS)
    aws = [settings.pop(f"aws_{name}", "") for name in ("profile", "role", "session")]
    names = ("token_endpoint_url", "client_id", "client_secret", "scope", "extensions")
    url, client_id, secret, scope, listed = (
        settings.pop(f"sasl_oauthbearer_{name}", "") for name in names
    )
    mechanism = str(settings.get("sasl_mechanism", "")).upper()
    if "sasl_oauth_token_provider" in settings or mechanism not in ("AWS_MSK_IAM", "OAUTHBEARER"):
        return
    from .tokens import MskIam, OAuth  # urllib.request would slow every start

    if mechanism == "AWS_MSK_IAM" or ".msk.auth." in handlers:
        settings["sasl_mechanism"] = "OAUTHBEARER"
        settings["sasl_oauth_token_provider"] = MskIam(*aws)
    else:
        if not url.startswith(("https://", "http://", "file:")):
            raise ValueError("OAUTHBEARER needs a URL in sasl.oauthbearer.token.endpoint.url")
        if not url.startswith("file:") and not (client_id and secret):
            raise ValueError("OAUTHBEARER needs sasl.oauthbearer.client.id and .client.secret")
        pairs = (pair.partition("=") for pair in listed.split(",") if pair)
        extensions = tuple((name.strip(), value.strip()) for name, _, value in pairs)
        settings["sasl_oauth_token_provider"] = OAuth(url, client_id, secret, scope, extensions)
