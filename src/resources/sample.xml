<!-- What the resources' tests read. Each element is named for the property or method that gives it,
     and an each.… one for the links that lead to its objects. -->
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
<config.network.vnic>
  <it><device>vmk0</device><portgroup>mgmt</portgroup><spec><ip><dhcp>false</dhcp><ipAddress>192.0.2.10</ipAddress><subnetMask>255.255.255.0</subnetMask></ip>
    <mtu>1500</mtu></spec></it>
  <it><device>vmk1</device><portgroup></portgroup><spec><ip><dhcp>false</dhcp><ipAddress>10.0.1.10</ipAddress><subnetMask>255.255.255.0</subnetMask></ip>
    <distributedVirtualPort><switchUuid>50 aa</switchUuid><portgroupKey>dvportgroup-1</portgroupKey></distributedVirtualPort><mtu>1500</mtu></spec></it>
  <it><device>vmk2</device><portgroup></portgroup><spec><ip><dhcp>false</dhcp><ipAddress>10.0.2.10</ipAddress><subnetMask>255.255.255.0</subnetMask></ip>
    <distributedVirtualPort><switchUuid>50 aa</switchUuid><portgroupKey>dvportgroup-1</portgroupKey></distributedVirtualPort><mtu>1500</mtu></spec></it>
</config.network.vnic>
<configManager.virtualNicManager type="HostVirtualNicManager">nics-1</configManager.virtualNicManager>
<config.network.ipRouteConfig><defaultGateway>192.0.2.1</defaultGateway><gatewayDevice>vmk0</gatewayDevice></config.network.ipRouteConfig>
<config.network.routeTableInfo>
  <ipRoute><network>0.0.0.0</network><prefixLength>0</prefixLength><gateway>192.0.2.1</gateway></ipRoute>
  <ipRoute><network>192.0.2.0</network><prefixLength>24</prefixLength><gateway>0.0.0.0</gateway></ipRoute>
  <ipRoute><network>10.9.0.0</network><prefixLength>16</prefixLength><gateway>10.0.1.1</gateway><deviceName>vmk1</deviceName></ipRoute>
  <ipv6Route><network>ff02::</network><prefixLength>32</prefixLength><gateway>fe80::1</gateway></ipv6Route>
</config.network.routeTableInfo>
<summary.managementServerIp>198.51.100.5</summary.managementServerIp>
<each.network><it><obj type="DistributedVirtualPortgroup">dvportgroup-1</obj><name>dv</name></it></each.network>
<each.network.config.distributedVirtualSwitch>
  <it><obj type="VmwareDistributedVirtualSwitch">dvs-1</obj><name>DSwitch</name><uuid>50 aa</uuid><portgroup><it>dvportgroup-1</it></portgroup></it>
</each.network.config.distributedVirtualSwitch>
<each.parent.host><it><obj type="HostSystem">host-2</obj><name>b</name><config.network.vnic>
  <it><device>vmk0</device><portgroup>mgmt</portgroup><spec><ip><dhcp>false</dhcp><ipAddress>10.0.7.10</ipAddress><subnetMask>255.255.255.0</subnetMask></ip>
    <mtu>1500</mtu></spec></it>
</config.network.vnic></it></each.parent.host>
<config.powerSystemInfo><currentPolicy><key>2</key><shortName>dynamic</shortName></currentPolicy></config.powerSystemInfo>
<config.powerSystemCapability>
  <availablePolicy><key>1</key><shortName>static</shortName></availablePolicy><availablePolicy><key>2</key><shortName>dynamic</shortName></availablePolicy>
</config.powerSystemCapability>
<config.virtualNicManagerInfo>
  <netConfig><nicType>management</nicType><selectedVnic>management.key-vim.host.VirtualNic-vmk0</selectedVnic></netConfig>
  <netConfig><nicType>vmotion</nicType><selectedVnic>vmotion.key-vim.host.VirtualNic-vmk1</selectedVnic></netConfig>
  <netConfig><nicType>ptp</nicType><selectedVnic>ptp.key-vim.host.VirtualNic-vmk1</selectedVnic></netConfig>
</config.virtualNicManagerInfo>
<HostImageConfigGetAcceptance><returnval>partner</returnval></HostImageConfigGetAcceptance>
<QueryLockdownExceptions><returnval>backup</returnval></QueryLockdownExceptions>
<config.lockdownMode>lockdownDisabled</config.lockdownMode>
<runtime.inMaintenanceMode>false</runtime.inMaintenanceMode>
<configurationEx>
  <dasConfig><enabled>true</enabled><vmMonitoring>vmMonitoringDisabled</vmMonitoring>
    <admissionControlPolicy xsi:type="ClusterFailoverResourcesAdmissionControlPolicy"><cpuFailoverResourcesPercent>33</cpuFailoverResourcesPercent>
      <memoryFailoverResourcesPercent>33</memoryFailoverResourcesPercent><failoverLevel>2</failoverLevel><autoComputePercentages>true</autoComputePercentages>
    </admissionControlPolicy></dasConfig>
  <drsConfig><enabled>true</enabled><defaultVmBehavior>manual</defaultVmBehavior><vmotionRate>3</vmotionRate></drsConfig>
  <rule xsi:type="ClusterAntiAffinityRuleSpec"><key>7</key><enabled>true</enabled><name>apart</name><ruleUuid>u7</ruleUuid>
    <vm type="VirtualMachine">vm-1</vm><vm type="VirtualMachine">vm-9</vm></rule>
  <rule xsi:type="ClusterVmHostRuleInfo"><key>8</key><enabled>true</enabled><name>pinned</name>
    <vmGroupName>webs</vmGroupName><affineHostGroupName>left</affineHostGroupName></rule>
  <group xsi:type="ClusterVmGroup"><name>webs</name><vm type="VirtualMachine">vm-1</vm></group>
  <group xsi:type="ClusterHostGroup"><name>left</name><host type="HostSystem">host-1</host></group>
  <group xsi:type="ClusterHostGroup"><name>spare</name></group>
</configurationEx>
<each.host><it><obj type="HostSystem">host-1</obj><name>a</name><summary.maxEVCModeKey>intel-broadwell</summary.maxEVCModeKey></it></each.host>
<each.host.vm>
  <it><obj type="VirtualMachine">vm-1</obj><name>web 1</name></it><it><obj type="VirtualMachine">vm-2</obj><name>a%2fb</name></it>
  <it><obj type="VirtualMachine">vm-3</obj><name>twin</name></it><it><obj type="VirtualMachine">vm-4</obj><name>twin</name></it>
</each.host.vm>
<!-- Both a cluster's and a datastore's. -->
<summary>
  <currentEVCModeKey>intel-haswell</currentEVCModeKey>
  <capacity>107374182400</capacity><freeSpace>21474836479</freeSpace><accessible>true</accessible>
</summary>
<evcState>
  <supportedEVCMode><key>intel-haswell</key><vendor>intel</vendor><vendorTier>6</vendorTier></supportedEVCMode>
  <supportedEVCMode><key>intel-broadwell</key><vendor>intel</vendor><vendorTier>7</vendorTier></supportedEVCMode>
  <supportedEVCMode><key>intel-skylake</key><vendor>intel</vendor><vendorTier>8</vendorTier></supportedEVCMode>
  <supportedEVCMode><key>amd-zen</key><vendor>amd</vendor><vendorTier>1</vendorTier></supportedEVCMode>
</evcState>
<config>
  <uuid>50 aa</uuid><uplinkPortPolicy><uplinkPortName>Uplink 1</uplinkPortName><uplinkPortName>Uplink 2</uplinkPortName></uplinkPortPolicy>
  <defaultPortConfig>
    <uplinkTeamingPolicy><uplinkPortOrder><activeUplinkPort>Uplink 1</activeUplinkPort><activeUplinkPort>Uplink 2</activeUplinkPort></uplinkPortOrder></uplinkTeamingPolicy>
    <macManagementPolicy><inherited>false</inherited><allowPromiscuous>false</allowPromiscuous><macChanges>false</macChanges><forgedTransmits>false</forgedTransmits></macManagementPolicy>
  </defaultPortConfig>
  <configVersion>4</configVersion><networkResourceManagementEnabled>false</networkResourceManagementEnabled>
  <vspanSession><name>tap</name></vspanSession><maxMtu>1500</maxMtu>
  <linkDiscoveryProtocolConfig><protocol>cdp</protocol><operation>listen</operation></linkDiscoveryProtocolConfig>
  <ipfixConfig><activeFlowTimeout>60</activeFlowTimeout></ipfixConfig>
</config>
<each.summary.hostMember><it><obj type="HostSystem">host-1</obj><name>a</name><config.network.vnic>
  <it><device>vmk1</device><portgroup></portgroup><spec><ip><dhcp>false</dhcp><ipAddress>10.0.1.10</ipAddress><subnetMask>255.255.255.0</subnetMask></ip>
    <distributedVirtualPort><switchUuid>50 aa</switchUuid><portgroupKey>dvportgroup-1</portgroupKey></distributedVirtualPort><mtu>1500</mtu></spec></it>
</config.network.vnic></it></each.summary.hostMember>
<config.policy><blockOverrideAllowed>true</blockOverrideAllowed><portConfigResetAtDisconnect>true</portConfigResetAtDisconnect><vlanOverrideAllowed>true</vlanOverrideAllowed></config.policy>
<resourcePool><it type="ResourcePool">resgroup-2</it></resourcePool>
<config.defaultPortConfig>
  <vlan xsi:type="VmwareDistributedVirtualSwitchVlanIdSpec"><inherited>false</inherited><vlanId>21</vlanId></vlan>
  <uplinkTeamingPolicy><inherited>true</inherited><policy><inherited>true</inherited><value>loadbalance_srcid</value></policy>
    <uplinkPortOrder><inherited>true</inherited><activeUplinkPort>Uplink 1</activeUplinkPort><activeUplinkPort>Uplink 2</activeUplinkPort></uplinkPortOrder></uplinkTeamingPolicy>
  <securityPolicy>
    <allowPromiscuous><value>false</value></allowPromiscuous><macChanges><value>false</value></macChanges>
    <forgedTransmits><value>true</value></forgedTransmits>
  </securityPolicy>
  <macManagementPolicy><inherited>true</inherited></macManagementPolicy>
</config.defaultPortConfig>
<config.backingType>standard</config.backingType>
<config.extraConfig><it><key>log.keepOld</key><value xsi:type="string">10</value></it><it><key>gone</key><value xsi:type="string"></value></it></config.extraConfig>
<config.template>false</config.template>
<config.changeVersion>v1</config.changeVersion>
<config.firmware>bios</config.firmware>
<config.flags.enableLogging>false</config.flags.enableLogging>
<config.migrateEncryption>disabled</config.migrateEncryption>
<config.ftEncryptionMode>ftEncryptionDisabled</config.ftEncryptionMode>
<config.bootOptions.efiSecureBootEnabled>false</config.bootOptions.efiSecureBootEnabled>
<config.hardware.device>
  <it xsi:type="VirtualMachineVideoCard"><key>500</key><enable3DSupport>true</enable3DSupport></it>
  <it xsi:type="VirtualCdrom"><key>3000</key><connectable><startConnected>true</startConnected><allowGuestControl>true</allowGuestControl><connected>true</connected></connectable></it>
  <it xsi:type="VirtualVmxnet3"><key>4000</key><connectable><startConnected>true</startConnected><connected>true</connected></connectable></it>
</config.hardware.device>
<snapshot><rootSnapshotList><name>before</name><id>1</id><createTime>2026-01-01T00:00:00Z</createTime>
  <childSnapshotList><name>before</name><id>2</id><createTime>2026-01-02T00:00:00Z</createTime></childSnapshotList></rootSnapshotList></snapshot>
<runtime.powerState>poweredOn</runtime.powerState>
<customValue><it><key>1</key><value>ops</value></it></customValue>
<field><it><key>1</key><name>owner</name></it></field>
