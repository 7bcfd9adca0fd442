//! What is particular to NFS, iSCSI, paths and datastores.

use proptest::prelude::*;

use super::tests::{read, sent};
use super::*;
use crate::settings::prelude::*;

#[test]
fn an_nfs_datastore_is_mounted_whole_and_never_changed() {
    let nfs = &nfs::NFS_DATASTORES;
    assert_eq!(
        sent(nfs, json!({"n.present": true, "n.server": ["a", "b"], "n.path": "/n", "n.version": 4.1})),
        "<CreateNasDatastore><spec><remoteHost>a</remoteHost><remotePath>/n</remotePath><localPath>n</localPath><accessMode>readWrite\
         </accessMode><type>NFS41</type><remoteHostNames>a</remoteHostNames><remoteHostNames>b</remoteHostNames></spec></CreateNasDatastore>"
    );
    assert!(
        sent(nfs, json!({"n.present": true, "n.server": "10.0.2.50", "n.path": "/iso"}))
            .contains("mounted as iso")
    );
    assert!(sent(nfs, json!({"local.present": true})).contains("not NFS"));
    assert!(sent(nfs, json!({"iso.read_only": false})).contains("nfs_datastore_absent"));
}

#[test]
fn a_datastore_is_found_by_its_path_and_taken_from_a_vm_only_with_force() {
    let nfs = &nfs::NFS_DATASTORES;
    assert_eq!(
        sent(nfs, json!({"iso.present": null})),
        "<RemoveDatastore><datastore type=\"Datastore\">datastore-2</datastore></RemoveDatastore>"
    );
    assert!(sent(nfs, json!({"vms.present": null})).starts_with("force: "));
}

#[test]
fn the_software_adapter_is_known_by_its_driver_and_gives_no_secret() {
    let table = read(&iscsi::ISCSI);
    assert_eq!(Vec::from_iter(table.names("enabled")), ["software", "vmhba33"]);
    assert_eq!(
        [table.json("software.device"), table.json("software.chap_secret")],
        [json!("vmhba65"), json!(null)]
    );
}

#[test]
fn what_could_end_a_session_in_use_needs_force() {
    let (iscsi, bindings) = (&iscsi::ISCSI, &iscsi_bindings::ISCSI_BINDINGS);
    assert_eq!(
        sent(iscsi, json!({"software.targets": "10.0.2.60, SAN:3261"})),
        "<AddInternetScsiSendTargets><iScsiHbaDevice>vmhba65</iScsiHbaDevice><targets><address>san</address><port>3261</port></targets>\
         </AddInternetScsiSendTargets><RescanHba><hbaDevice>vmhba65</hbaDevice></RescanHba>"
    );
    assert!(
        sent(iscsi, json!({"software.targets": []})).starts_with("force: <RemoveInternetScsiSendTargets>")
    );
    assert!(sent(iscsi, json!({"software.enabled": false})).starts_with("force: "));
    assert!(sent(bindings, json!({"bound_adapters": []})).starts_with("force: <UnbindVnic>"));
    assert!(
        sent(bindings, json!({"bound_adapters": "vmk1 vmk2"}))
            .starts_with("<BindVnic><iScsiHbaName>vmhba65</iScsiHbaName><vnicDevice>vmk1<")
    );
    assert!(sent(bindings, json!({"bound_adapters": "vmk9"})).contains("vmk0, vmk1, vmk2"));
}

#[test]
fn chap_is_sent_whole_and_a_refusal_holds_no_secret() {
    let chap = |adapter: &str, fields: &[(&str, &str)]| {
        sent(
            &iscsi::ISCSI,
            fields.iter().map(|(field, value)| (format!("{adapter}.{field}"), *value)).collect(),
        )
    };
    let one_way = [("chap", "required"), ("chap_name", "a"), ("chap_secret", "hunter2")];
    assert_eq!(
        chap("vmhba33", &one_way),
        "<UpdateInternetScsiAuthenticationProperties><iScsiHbaDevice>vmhba33</iScsiHbaDevice><authenticationProperties>\
         <chapAuthEnabled>true</chapAuthEnabled><chapName>a</chapName><chapSecret>hunter2</chapSecret><chapAuthenticationType>chapRequired\
         </chapAuthenticationType><mutualChapAuthenticationType>chapProhibited</mutualChapAuthenticationType></authenticationProperties>\
         </UpdateInternetScsiAuthenticationProperties>"
    );
    assert!(chap("software", &one_way).starts_with("force: "));
    let mutual = [("mutual_chap", "required"), ("mutual_chap_name", "b"), ("mutual_chap_secret", "hunter2")];
    for (fields, said) in [
        (one_way[..2].to_vec(), "add `chap_secret`"),
        (one_way[1..].to_vec(), "add `chap: required`"),
        (mutual.to_vec(), "needs `chap: required`"),
        ([one_way, mutual].concat(), "one secret for both"),
    ] {
        let refusal = chap("software", &fields);
        assert!(refusal.contains(said) && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn a_path_policy_is_set_through_the_plug_in_of_its_device() {
    let paths = &multipath::MULTIPATH;
    let keys = ["naa.1.vendor", "naa.1.paths", "naa.1.dead_paths", "local.eui.2.policy"];
    assert_eq!(keys.map(|key| read(paths).json(key)), [json!("PURE"), json!(2), json!(1), json!("FIXED")]);
    assert!(
        sent(paths, json!({"naa.1.policy": "vmw_psp_fixed"}))
            .contains("FixedLogicalUnitPolicy\"><policy>VMW_PSP_FIXED</policy><prefer>p1<")
    );
    assert!(
        sent(paths, json!({"local.eui.2.policy": "LB-RR"}))
            .starts_with("<UpdateHppMultipathLunPolicy><lunId>02<")
    );
    assert!(
        sent(paths, json!({"naa.1.policy": "LB-IOPS"})).contains("VMW_PSP_RR, VMW_PSP_FIXED, VMW_PSP_MRU")
    );
    assert_eq!(
        ["VMW_PSP_MRU", "FIXED"].map(|held| multipath::spelt_for("Round Robin", held)),
        ["VMW_PSP_RR", "LB-RR"]
    );
}

#[test]
fn free_space_is_rounded_down() {
    assert_eq!(read(&datastore_health::DATASTORE_HEALTH).json("free_percent"), 19);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_target_has_one_spelling_which_keeps_its_host_and_port(address: std::net::IpAddr, port in 1u16..) {
        let spelt = |text: String| iscsi::ISCSI.family().type_of("a.targets").parse(&text.into(), &Setting::Int(0)).unwrap();
        let [own, usual] = [port, 3260].map(|port| std::net::SocketAddr::new(address, port).to_string());
        prop_assert_eq!(iscsi::split_target(&own).map(|(host, port)| (host.parse().ok(), port)), Some((Some(address), port)));
        prop_assert_eq!(spelt(address.to_string().to_uppercase()), Setting::List(vec![usual]));
    }
}
