"""Site data: the custom keys of the master's config, and the engine's data file."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import salt.config
import salt.utils.yaml

from .errors import CompilerError, RenderError
from .size import parsed

# Salt's plug-ins read these keys, alone or as `<name>.<setting>` or `<name>_<setting>`, without declaring
# them in `salt.config`. Most of them hold a login.
_PLUG_IN = re.compile(
    r"(alternative|api|auth|azurefs|cache|carbon|cassandra|consul|couchbase|couchdb|django|elasticsearch"
    r"|etcd|foreman|git_pillar|gitfs|gpg|hgfs|influxdb|keystone|ldap|master|mattermost|memcache|mongo|mysql"
    r"|nacl|netapi|odbc|pagerduty|pgjsonb|postgres|pushover|redis|rest|returner|returners|s3|saltify|sentry"
    r"|slack|slack_webhook|smtp|splunk|sqlite3|ssh|svnfs|telegram|twilio|vault|x509|xmpp|yubico)\..*"
    r"|(git_pillar|gitfs|gpg|hgfs|netapi|svnfs|winrepo|x509)_.*"
    r"|rest_(cherrypy|tornado|wsgi|timeout)|vault|ldap|mysql|postgres|redis|splunk|sqlcipher|saltext\..*"
)
_UNDECLARED = """
    autoreject_file autosign_file autosign_grains_dir batch_manager_loop_interval cluster_join_timeout
    config_dir daemon detect_mode disable_keepalive exclude_ext_pillar ext_pillar_first ext_processes
    fileserver_events fileserver_list_cache_time include log_datefmt_console master_id peer_run
    presence_events saltversion sharedsecret ssh_minion_opts syndic_sock_dir syndic_user token_file
"""


def custom_keys(master: Mapping[str, Any], block: object) -> dict[str, Any]:
    """The keys of the master's config that are not Salt's, and do not repeat a password of `block`."""
    own = {
        *_UNDECLARED.split(),
        *salt.config.VALID_OPTS,
        *salt.config.DEFAULT_MASTER_OPTS,
        *salt.config.DEFAULT_MINION_OPTS,
        *salt.config.DEFAULT_API_OPTS,
        *salt.config.apply_master_config({"id": "master"}),
    }
    passwords = {str(value) for key, value in _leaves(block) if str(key).lower() == "password" and value}
    return {
        key: value
        for key, value in master.items()
        if key not in own
        and not str(key).startswith("_")
        and not _PLUG_IN.fullmatch(str(key))
        and not (isinstance(value, Mapping) and "driver" in value)  # an sdb profile
        and not any(str(leaf) in passwords for _, leaf in _leaves(value))  # a YAML anchor
    }


def _leaves(value: object, key: object = None) -> Iterator[tuple[object, object]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    else:
        yield key, value


class SiteData:
    """Where both have a top-level key, the data file's wins."""

    def __init__(self, custom: dict[str, Any], path: str | None) -> None:
        self._custom = custom
        self._path = path
        self._content: bytes | None = None
        self._data = custom

    def read(self) -> dict[str, Any]:
        """The data as it is now. It is shared between objects: copy what leaves the compiler's hands."""
        if self._path is None:
            return self._custom
        try:
            content = Path(self._path).read_bytes()
        except OSError as error:
            raise self._broken(f"cannot be read: {error.strerror}") from None
        if content != self._content:
            self._data = {**self._custom, **self._parse(content)}
            self._content = content
        return self._data

    def _parse(self, content: bytes) -> dict[str, Any]:
        try:
            data = parsed(
                content.decode(json.detect_encoding(content)),
                salt.utils.yaml.safe_load,
                f"The file {self._path}",
            )
        except UnicodeDecodeError:
            raise self._broken("is not valid YAML: it is not in UTF-8 or UTF-16") from None
        except RenderError as error:
            raise self._broken(f"is not valid YAML: {error}") from None
        if data is not None and not isinstance(data, dict):
            raise self._broken("must hold a mapping of keys to values")
        return dict(data or {})

    def _broken(self, cause: str) -> CompilerError:
        return CompilerError(f"The data_file {self._path} {cause}. Mend the file, or remove the option.")
