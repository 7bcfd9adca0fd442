<!-- A host's storage, in the form of sample.xml. -->
<config.fileSystemVolume>
  <mountInfo><mountInfo><path>/vmfs/volumes/aa</path><accessMode>readWrite</accessMode></mountInfo>
    <volume><type>NFS</type><name>vms</name><remoteHost>10.0.2.50</remoteHost><remotePath>/vms</remotePath></volume></mountInfo>
  <mountInfo><mountInfo><path>/vmfs/volumes/bb</path><accessMode>readOnly</accessMode></mountInfo>
    <volume><type>NFS</type><name>iso</name><remoteHost>10.0.2.50</remoteHost><remotePath>/iso</remotePath></volume></mountInfo>
  <mountInfo><mountInfo><accessMode>readWrite</accessMode></mountInfo><volume><type>VMFS</type><name>local</name></volume></mountInfo>
</config.fileSystemVolume>
<each.datastore>
  <it><obj type="Datastore">datastore-1</obj><name>vms</name><summary.url>ds:///vmfs/volumes/aa/</summary.url></it>
  <it><obj type="Datastore">datastore-2</obj><name>iso (1)</name><summary.url>ds:///vmfs/volumes/bb/</summary.url></it>
</each.datastore>
<each.vm><it><obj type="VirtualMachine">vm-1</obj><name>web 1</name><datastore><it type="Datastore">datastore-1</it></datastore></it></each.vm>
<config.storageDevice.softwareInternetScsiEnabled>true</config.storageDevice.softwareInternetScsiEnabled>
<config.storageDevice.hostBusAdapter>
  <it><key>key-vmhba0</key><device>vmhba0</device><driver>nvme</driver></it>
  <it><key>key-vmhba33</key><device>vmhba33</device><driver>qfle3i</driver><isSoftwareBased>true</isSoftwareBased><iScsiName>iqn.card</iScsiName></it>
  <it><key>key-vmhba65</key><device>vmhba65</device><driver>iscsi_vmk</driver><isSoftwareBased>true</isSoftwareBased>
    <authenticationProperties><chapAuthEnabled>false</chapAuthEnabled><chapSecret>XXXX</chapSecret><chapAuthenticationType>chapProhibited</chapAuthenticationType></authenticationProperties>
    <iScsiName>iqn.a</iScsiName><configuredSendTarget><address>10.0.2.60</address><port>3260</port></configuredSendTarget></it>
</config.storageDevice.hostBusAdapter>
<config.storageDevice.multipathInfo><lun><path><adapter>key-vmhba65</adapter></path></lun></config.storageDevice.multipathInfo>
<configManager.storageSystem type="HostStorageSystem">storage-1</configManager.storageSystem>
<iscsi.networkportal.list><DataObject><Adapter>vmhba65</Adapter><Vmknic>vmk2</Vmknic></DataObject></iscsi.networkportal.list>
<storageDeviceInfo>
  <scsiLun><key>k1</key><canonicalName>naa.1</canonicalName><lunType>disk</lunType><vendor>PURE    </vendor><model>Flash </model></scsiLun>
  <scsiLun><key>k2</key><canonicalName>eui.2</canonicalName><lunType>disk</lunType><localDisk>true</localDisk></scsiLun>
  <multipathInfo>
    <lun><id>01</id><lun>k1</lun><path><name>p0</name><state>dead</state></path><path><name>p1</name><state>active</state><isWorkingPath>true</isWorkingPath></path>
      <policy><policy>VMW_PSP_RR</policy></policy></lun>
    <lun><id>02</id><lun>k2</lun><path><name>p2</name></path><policy xsi:type="HostMultipathInfoHppLogicalUnitPolicy"><policy>FIXED</policy></policy></lun>
  </multipathInfo>
</storageDeviceInfo>
