<!-- What the resources' tests read. Each element is named for the property or method that gives it. -->
<config.option>
  <it><key>Power.PerfBias</key><value xsi:type="long">17</value></it>
  <it><key>Syslog.global.auditRecord.storageEnable</key><value xsi:type="boolean">false</value></it>
  <it><key>Syslog.global.logDir</key><value xsi:type="string">[] /scratch/log</value></it>
  <it><key>ScratchConfig.CurrentScratchLocation</key><value xsi:type="string">/tmp/scratch</value></it>
</config.option>
<setting><it><key>event.maxAge</key><value xsi:type="int">30</value></it></setting>
<config.network.dnsConfig>
  <dhcp>false</dhcp><hostName>a</hostName><domainName>lab.test</domainName><address>192.0.2.53</address>
</config.network.dnsConfig>
<config.dateTimeInfo><ntpConfig><server>ntp.lab.test</server></ntpConfig></config.dateTimeInfo>
<config.service><service><key>ntpd</key><running>false</running><policy>off</policy></service></config.service>
<config.firewall>
  <ruleset><key>vSphereClient</key><enabled>true</enabled></ruleset>
  <ruleset><key>ntpClient</key><service>ntpd</service><enabled>false</enabled><userControllable>false</userControllable></ruleset>
</config.firewall>
<config.network.vswitch>
  <it><name>vSwitch0</name><mtu>1500</mtu><pnic>key-vmnic0</pnic><spec><numPorts>128</numPorts>
    <bridge xsi:type="HostVirtualSwitchBondBridge"><nicDevice>vmnic0</nicDevice></bridge>
    <policy><security><allowPromiscuous>false</allowPromiscuous><macChanges>true</macChanges><forgedTransmits>true</forgedTransmits></security>
    <nicTeaming><policy>loadbalance_srcid</policy><nicOrder><activeNic>vmnic0</activeNic></nicOrder></nicTeaming></policy></spec></it>
</config.network.vswitch>
<config.network.portgroup>
  <it><spec><name>a%2fb</name><vlanId>7</vlanId><vswitchName>vSwitch0</vswitchName><policy/></spec>
    <computedPolicy><security><allowPromiscuous>false</allowPromiscuous><macChanges>true</macChanges><forgedTransmits>true</forgedTransmits></security>
    <nicTeaming><policy>loadbalance_srcid</policy><nicOrder><activeNic>vmnic0</activeNic></nicOrder></nicTeaming></computedPolicy></it>
  <it><spec><name>mgmt</name><vlanId>0</vlanId><vswitchName>vSwitch0</vswitchName><policy/></spec>
    <computedPolicy><security><allowPromiscuous>false</allowPromiscuous><macChanges>true</macChanges><forgedTransmits>true</forgedTransmits></security>
    <nicTeaming><policy>loadbalance_srcid</policy><nicOrder><activeNic>vmnic0</activeNic></nicOrder></nicTeaming></computedPolicy></it>
</config.network.portgroup>
<config.network.pnic>
  <it><key>key-vmnic0</key><device>vmnic0</device></it><it><key>key-vmnic1</key><device>vmnic1</device></it>
</config.network.pnic>
<config.network.vnic><it><device>vmk0</device><portgroup>mgmt</portgroup></it></config.network.vnic>
<config.virtualNicManagerInfo>
  <netConfig><nicType>management</nicType><selectedVnic>management.key-vim.host.VirtualNic-vmk0</selectedVnic></netConfig>
</config.virtualNicManagerInfo>
<HostImageConfigGetAcceptance><returnval>partner</returnval></HostImageConfigGetAcceptance>
<QueryLockdownExceptions><returnval>backup</returnval></QueryLockdownExceptions>
<config.lockdownMode>lockdownDisabled</config.lockdownMode>
<runtime.inMaintenanceMode>false</runtime.inMaintenanceMode>
<configurationEx>
  <dasConfig><enabled>true</enabled><vmMonitoring>vmMonitoringDisabled</vmMonitoring></dasConfig>
  <drsConfig><enabled>true</enabled><defaultVmBehavior>manual</defaultVmBehavior><vmotionRate>3</vmotionRate></drsConfig>
</configurationEx>
<resourcePool><it type="ResourcePool">resgroup-2</it></resourcePool>
<config.defaultPortConfig>
  <securityPolicy>
    <allowPromiscuous><value>false</value></allowPromiscuous><macChanges><value>false</value></macChanges>
    <forgedTransmits><value>true</value></forgedTransmits>
  </securityPolicy>
  <macManagementPolicy><inherited>true</inherited></macManagementPolicy>
</config.defaultPortConfig>
<config.backingType>standard</config.backingType>
<config.extraConfig><it><key>log.keepOld</key><value xsi:type="string">10</value></it><it><key>gone</key><value xsi:type="string"></value></it></config.extraConfig>
<runtime.powerState>poweredOn</runtime.powerState>
<customValue><it><key>1</key><value>ops</value></it></customValue>
<field><it><key>1</key><name>owner</name></it></field>
