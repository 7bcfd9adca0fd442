<?xml version="1.0" ?><soapenv:Envelope xmlns:soapenc="http://schemas.xmlsoap.org/soap/encoding/" xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
<soapenv:Body>
<RetrievePropertiesExResponse xmlns="urn:vim25"><returnval><objects><obj type="HostSystem">host-9</obj><missingSet><path>name</path><fault><fault xsi:type="NotAuthenticated"><object type="HostSystem">host-9</object><privilegeId>System.View</privilegeId></fault><localizedMessage>The session is not authenticated.</localizedMessage></fault></missingSet></objects></returnval></RetrievePropertiesExResponse>
</soapenv:Body>
</soapenv:Envelope>
