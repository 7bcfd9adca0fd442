"""Compares a captured SOAP request with what pyvmomi sends for the same call."""

from xml.dom import minidom

from pyVmomi import SoapAdapter, VmomiSupport

XSI = "http://www.w3.org/2001/XMLSchema-instance"
NAMESPACES = {"xmlns": "urn:vim25", "xmlns:xsi": XSI, "xmlns:xsd": "http://www.w3.org/2001/XMLSchema"}


def is_ours(request):
    """Whether the engine sent it, and not the pyvmomi of a test."""
    return SoapAdapter.SOAP_ENVELOPE_START not in request["body"]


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
    return list(_lines(call)), list(_lines(_call(theirs)))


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
    yield path, element.namespaceURI, element.getAttributeNS(XSI, "type"), element.getAttribute("type"), text
    for child in children:
        yield from _lines(child, path)
