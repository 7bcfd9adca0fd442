"""The allow-list of Salt's Jinja filters. Jinja's own are all allowed."""

from functools import lru_cache
from typing import Any

import jinja2
import salt.utils.templates  # noqa: F401 - registers the filters
from salt.utils.decorators.jinja import JinjaFilter

from .errors import RenderError
from .functions import refusal
from .library import Function

_PURE = """
    append_dict_key_value avg base64_decode base64_encode check_whitelist_blacklist compare_dicts
    compare_lists contains_whitespace difference exactly_n_true exactly_one_true extend_dict_key_value
    filter_by_networks flatten from_entries hmac hmac_compute human_to_bytes intersect ip_host ipaddr ipv4
    ipv6 ipwrap is_hex is_ip is_ipv4 is_ipv6 is_iter is_list json_decode_dict json_decode_list
    json_encode_dict json_encode_list json_query mac_str_to_bytes max md5 min mysql_to_dict network_hosts
    network_size path_join quote regex_escape regex_match regex_replace regex_search sequence
    set_dict_key_value sha1 sha256 sha512 skip sorted_ignorecase str_to_num substring_in_list
    symmetric_difference to_bool to_bytes to_camelcase to_entries to_num to_snake_case tojson traverse union
    unique update_dict_key_value uuid yaml_dquote yaml_encode yaml_squote
"""
_VARYING = (
    "date_format gen_mac method_call rand_str random_hash random_sample random_shuffle random_str strftime"
)


def salt_filters(restricted: bool) -> dict[str, Function]:
    """Salt's filters. With `restricted`, those that read the master or the network fail by name."""
    return _filters(restricted, len(JinjaFilter.salt_jinja_filters))


@lru_cache(maxsize=4)
def _filters(restricted: bool, _registered: int) -> dict[str, Function]:
    filters = {"random": _on_every_render(jinja2.filters.FILTERS["random"])}
    for name, function in JinjaFilter.salt_jinja_filters.items():
        if name == "indent":  # Salt, too, prefers Jinja's
            continue
        if name in _PURE.split():
            filters[name] = function
        elif restricted and name not in _VARYING.split():
            filters[name] = _refused(name)
        else:
            filters[name] = _on_every_render(function)
    return filters


def _on_every_render(function: Function) -> Function:
    """Jinja folds `16 | random_str` into the compiled code, which all objects share, unless the filter
    asks for the context. Nor can the render be shared."""

    def call(context: jinja2.runtime.Context, /, *args: Any, **kwargs: Any) -> Any:
        if (reads := getattr(context.environment, "reads", None)) is not None:
            reads.give_up()
        return context.call(function, *args, **kwargs)

    return _asking_for_context(call)


def _refused(name: str) -> Function:
    def call(*_args: object, **_kwargs: object) -> None:
        raise RenderError(refusal("filter", name))

    return _asking_for_context(call)


def _asking_for_context(function: Function) -> Function:
    marked: Function = jinja2.pass_context(function)
    return marked
