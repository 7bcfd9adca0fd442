use rustls::pki_types::pem::PemObject;

use super::collector::Collector;
use super::model::decode::{self, Mode};
use super::model::{Value, data, encode, schema, xml};
use super::world::World;
use super::*;

#[test]
fn every_property_of_every_object_fits_the_schema() {
    for estate in [(false, Release::V8), (false, Release::V6), (true, Release::V8)]
        .map(|(standalone, release)| Estate { standalone, releases: vec![release], ..Estate::default() })
    {
        let world = Estate { hosts: 1, vms: 1, ..estate }.build();
        for object in world.all("ManagedEntity").chain(world.all("OptionManager")) {
            for field in &object.ty.fields {
                let value = world.read(object, field.name).unwrap();
                let mut text = String::from(r#"<all xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">"#);
                encode::field(&mut text, "val", field.ty, &value);
                for element in xml::parse(&(text + "</all>")).unwrap().children {
                    if let Err(error) = decode::value(&element, field.ty, Mode::Strict) {
                        panic!("{} of {object:?}: {error}", field.name);
                    }
                }
            }
        }
    }
}

#[test]
fn hosts_share_their_options_until_one_is_changed() {
    let mut world = Estate::default().build();
    let hosts: Vec<_> = world.all("HostSystem").cloned().collect();
    let table = |world: &World, host: usize| world.get(&hosts[host], "config.option").items().as_ptr();
    world.set(&hosts[0], "config.lockdownMode", "lockdownNormal");
    assert_eq!(table(&world, 0), table(&world, 1));
    world.set(
        &hosts[0],
        "config.option",
        world.get(&hosts[0], "config.option").without("key", "DCUI.Access"),
    );
    assert_ne!(table(&world, 0), table(&world, 1));
    assert_eq!(table(&world, 1), table(&world, 2));
}

#[test]
fn a_change_touches_only_the_objects_that_show_it() {
    let mut world = Estate { hosts: 50, vms: 500, ..Estate::default() }.build();
    let vm = world.all("VirtualMachine").next().unwrap().clone();
    world.take_changes();
    world.set(&vm, "name", "renamed");
    assert_eq!(Vec::from_iter(world.take_changes()), [vm]);
}

#[test]
fn a_change_that_is_undone_before_the_next_wait_is_not_reported() {
    let mut world = Estate::default().build();
    let vm = world.all("VirtualMachine").next().unwrap().clone();
    let spec = data!("PropertyFilterSpec" {
        propSet: [data!("PropertySpec" { type: "ManagedEntity", pathSet: ["name"] })],
        objectSet: [data!("ObjectSpec" { obj: &vm })],
    });
    let mut collector = Collector::default();
    collector.add_filter(&world, model::Ref::new("PropertyFilter", "filter"), &spec).unwrap();
    let mut wait = collector.begin_wait(&world, "", Value::unset()).unwrap();
    assert!(collector.poll(&world, &mut wait).unwrap().is_set());
    for name in ["other", "vm0001"] {
        world.set(&vm, "name", name);
        let changed = world.take_changes();
        collector.notice(&world, &changed);
    }
    assert!(!collector.poll(&world, &mut wait).unwrap().is_set());
}

#[test]
fn every_task_method_of_the_schema_is_recorded_as_a_write() {
    let rows = include_str!("model/schema.txt").lines().filter_map(|row| row.strip_prefix("method "));
    for name in rows.filter_map(|row| row.split(' ').next()).filter(|name| name.ends_with("_Task")) {
        assert!(
            schema::method(name).is_some() && matches!(methods::find(name), Some((_, Some(_)))),
            "{name}"
        );
    }
}

#[tokio::test]
async fn it_serves_in_process_to_a_client_that_trusts_its_certificate() {
    let endpoint = start(Config::default()).await.unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(PemObject::from_pem_slice(endpoint.certificate.as_bytes()).unwrap()).unwrap();
    #[expect(deprecated, reason = "the provider that the simulator uses")]
    let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls.with_no_client_auth());
    let client = client.no_proxy().build().unwrap();
    let response = client.get(format!("{}/vimServiceVersions.xml", endpoint.url)).send().await.unwrap();
    assert!(response.text().await.unwrap().contains("<version>8.0.3.0</version>"));
}
