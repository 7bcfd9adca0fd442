"""Compares a captured SOAP request with what pyvmomi sends for the same call."""

import re
from collections import namedtuple
from itertools import zip_longest
from xml.dom import minidom

from pyVmomi import SoapAdapter, VmomiSupport

XSI = "http://www.w3.org/2001/XMLSchema-instance"
NAMESPACES = {"xmlns": "urn:vim25", "xmlns:xsi": XSI, "xmlns:xsd": "http://www.w3.org/2001/XMLSchema"}
# They are in no public schema, so pyvmomi lacks them.
ESXCLI = {"RetrieveManagedMethodExecuter", "ExecuteSoap"}

Line = namedtuple("Line", "path namespace kind reference text")


def is_ours(request):
    """Whether the engine sent it, and not the pyvmomi of a test."""
    return SoapAdapter.SOAP_ENVELOPE_START not in request["body"]


def check(vc):
    """Holds each request of the engine since the last check to pyvmomi's, and gives their methods."""
    requests = {request["body"]: request for request in filter(is_ours, vc.captured())}.values()
    pairs = [both(request) for request in requests if request["method"] not in ESXCLI]
    unequal = [[it for it in zip_longest(*pair) if it[0] != it[1]] for pair in pairs if pair[0] != pair[1]]
    assert unequal == [], f"ours and pyvmomi's first differ in {[lines[0] for lines in unequal]}"
    return {request["method"] for request in requests} - ESXCLI


def both(request):
    """The request's lines as it was sent, and as pyvmomi writes the arguments that it reads from it."""
    call = _call(request["body"])
    info = VmomiSupport.GuessWsdlMethod(call.localName).info
    this, *given = _children(call)
    arguments = []
    for parameter in info.params:
        many = issubclass(parameter.type, list)
        kind = parameter.type.Item if many else parameter.type
        found = [_read(element, kind) for element in given if element.localName == parameter.name]
        arguments.append(parameter.type(found) if many else next(iter(found), None))
    version = VmomiSupport.versionMap[request["soap_action"].strip('"').removeprefix("urn:")]
    stub = SoapAdapter.SoapStubAdapter(host="127.0.0.1", version=version)
    theirs = stub.SerializeRequest(_read(this, VmomiSupport.ManagedObject), info, arguments)
    ours, theirs = list(_lines(call)), list(_lines(_call(theirs)))
    # A part that is sent back as vSphere gave it may name its type where pyvmomi sees no need to.
    implied = {line.path for line in theirs} - {line.path for line in theirs if line.kind}
    return [line._replace(kind="") if line.path in implied else line for line in ours], theirs


def _call(envelope):
    return _children(minidom.parseString(envelope).getElementsByTagNameNS("*", "Body")[0])[0]


def _children(element):
    return [node for node in element.childNodes if node.nodeType == node.ELEMENT_NODE]


def _read(element, kind):
    element = element.cloneNode(True)
    for name, value in NAMESPACES.items():
        element.setAttribute(name, value)
    return SoapAdapter.Deserialize(element.toxml().encode(), kind)


def _lines(element, parent=""):
    path, children = f"{parent}/{element.localName}", _children(element)
    text = "" if children else "".join(node.data for node in element.childNodes)
    # pyvmomi writes a time without the zeros that end its fraction.
    text = re.sub(r"(?<=T\d\d:\d\d:\d\d)(\.\d*[1-9])?\.?0*(?=Z$)", r"\1", text)
    yield Line(
        path, element.namespaceURI, element.getAttributeNS(XSI, "type"), element.getAttribute("type"), text
    )
    for child in children:
        yield from _lines(child, path)
