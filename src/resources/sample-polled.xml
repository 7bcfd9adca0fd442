<accounts>
  <users><returnval><principal>root</principal><fullName>Administrator</fullName></returnval><returnval><principal>dcui</principal></returnval><returnval><principal>ops</principal></returnval></users>
  <access><returnval><principal>root</principal><group>false</group><accessMode>accessAdmin</accessMode></returnval></access>
  <shells><DataObject><UserID>root</UserID><ShellAccess>true</ShellAccess></DataObject></shells>
</accounts>
<configManager.hostAccessManager type="HostAccessManager">access-1</configManager.hostAccessManager>
<config.authenticationManagerInfo><authConfig xsi:type="HostActiveDirectoryInfo"><enabled>true</enabled><joinedDomain>LAB.TEST</joinedDomain><domainMembershipStatus>ok</domainMembershipStatus></authConfig></config.authenticationManagerInfo>
<configManager.authenticationManager><store type="HostActiveDirectoryAuthentication">ad-1</store></configManager.authenticationManager>
<configuration><enabled>true</enabled><port>161</port><readOnlyCommunities>one</readOnlyCommunities><trapTargets><hostName>nms</hostName><port>162</port><community>traps</community></trapTargets></configuration>
<system.coredump.network.get><Enabled>false</Enabled><HostVNic>vmk0</HostVNic><NetworkServerIP>192.0.2.20</NetworkServerIP><NetworkServerPort>0</NetworkServerPort></system.coredump.network.get>
<system.ssh.server.config.list><DataObject><Key>PermitTunnel</Key><Value>no</Value></DataObject></system.ssh.server.config.list>
<system.settings.kernel.list><DataObject><Name>disableHwrng</Name><Configured>FALSE</Configured><Runtime>FALSE</Runtime><Default>FALSE</Default></DataObject><DataObject><Name>entropySources</Name><Configured>0</Configured><Runtime>0</Runtime><Default>0</Default></DataObject><DataObject><Name>logPort</Name><Configured>none</Configured><Runtime>none</Runtime><Default>none</Default></DataObject></system.settings.kernel.list>
<modules><returnval><name>lpfc</name><optionString/><loaded>true</loaded><configured><returnval>b=2 a=1</returnval></configured></returnval></modules>
<hardening><ssh_fips><Enabled>true</Enabled></ssh_fips><log_filtering><LogFilteringEnabled>false</LogFilteringEnabled></log_filtering></hardening>
<fetchSoftwarePackages><returnval><name>esx-base</name><version>8.0.3-0.0.1</version><vendor>VMware</vendor><acceptanceLevel>vmware_certified</acceptanceLevel></returnval></fetchSoftwarePackages>
<certificate>308201043081b7021462cc49abf4b2700858f3f4d869671f217a69cd4d300506032b6570302531163014060355040a0c0d4578616d706c652c20496e632e310b300906035504030c026361301e170d3236313232393034353233345a170d3336313232363034353233345a302531163014060355040a0c0d4578616d706c652c20496e632e310b300906035504030c026361302a300506032b65700321005cf6d8f78d9f0a2f3cb242a0a7e662d1620f26dee858ca84b619a2a17d025a83300506032b65700341007d4336333151be8d693e3e3fadd93cd1e8ca27deffe9c3a016a50510c9003b9fcf544f2df0d378209c038d5d90d14425411aae2c83b7f5a6f5a767ecfbbfd106</certificate>
<license><assignedLicense><licenseKey>AAAAA-BBBBB</licenseKey><editionKey>eval</editionKey></assignedLicense><properties><key>Evaluation</key><value><properties><key>expirationDate</key><value>2030-01-02T00:00:00Z</value></properties></value></properties></license>
<host_profile><name>gold</name><applyProfile><authentication><activeDirectory><enabled>true</enabled><policy><id>JoinDomainMethodPolicy</id><policyOption><id>FixedCAMConfigOption</id></policyOption></policy></activeDirectory></authentication></applyProfile></host_profile>
<roleList>
  <AuthorizationRole><roleId>-1</roleId><system>true</system><name>Admin</name><privilege>Folder.Create</privilege></AuthorizationRole>
  <AuthorizationRole><roleId>7</roleId><system>false</system><name>Salt</name><privilege>System.Read</privilege><privilege>Folder.Create</privilege></AuthorizationRole>
</roleList>
<privilegeList><it><privId>Folder.Create</privId></it><it><privId>Folder.Delete</privId></it></privilegeList>
<effectiveRole><int>7</int></effectiveRole>
<permissions>
  <returnval><principal>LAB\Robots</principal><group>true</group><roleId>7</roleId><propagate>true</propagate></returnval>
  <roleList><it><roleId>7</roleId><name>Salt</name></it></roleList>
</permissions>
<role_holders><returnval><principal>LAB\Robots</principal><roleId>7</roleId></returnval><roleList><it><roleId>7</roleId><name>Salt</name></it></roleList></role_holders>
<tags>
  <category><id>c1</id><name>a/b</name><description/><cardinality>SINGLE</cardinality><associable_types>urn:vim25:Folder</associable_types></category>
  <tag><id>t1</id><name>prod</name><description/><category_id>c1</category_id></tag>
  <tag><id>t2</id><name>test</name><description/><category_id>c1</category_id></tag>
</tags>
<attached_tags><category><id>c1</id><name>a/b</name></category><tag><id>t1</id><name>prod</name><category_id>c1</category_id></tag></attached_tags>
<alarms><info><name>Off</name><description>A VM is off</description><enabled>true</enabled><expression xsi:type="OrAlarmExpression"><expression xsi:type="EventAlarmExpression"><eventType>vim.event.VmPoweredOffEvent</eventType></expression></expression><action xsi:type="GroupAlarmAction"/><key>k</key><alarm type="Alarm">alarm-1</alarm></info></alarms>
<appliance><ntp_servers/><time_sync>HOST</time_sync><syslog><item><hostname>2001:db8::1</hostname><port>514</port><protocol>UDP</protocol></item></syslog><ssh>true</ssh><shell><enabled>false</enabled></shell></appliance>
