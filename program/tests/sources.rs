//! The client and the polled sources, against the simulator, with no master.

use std::sync::Arc;
use std::time::Duration;

use halosphere::resources::acceptance::ACCEPTANCE;
use halosphere::settings::live::{Handle, Managers};
use halosphere::settings::prelude::*;
use halosphere::vsphere::esxcli::ReadCommand;
use halosphere::vsphere::tls::{Thumbprint, Trust};
use halosphere::vsphere::{Client, Endpoint, MoRef, Password, Watcher, urgently};

const fn reading(source: Source, manager: Manager, read: fn(&Raw) -> Result<Table, ReadError>) -> Resource {
    Resource { source, manager, read, states: States::NotCaptured, ..ACCEPTANCE }
}

static VERSION: Resource =
    reading(Source::Esxcli(ReadCommand::new("system version get")), Manager::Object, |raw| {
        Ok(Entries::default().text("found", raw.value, "Version").table())
    });
static ZONE: Resource =
    reading(Source::OfManager("dateTimeInfo"), Manager::OfHost("dateTimeSystem"), |raw| {
        Ok(Entries::default().text("found", raw.value, "timeZone.name").table())
    });

struct Known(&'static str);

#[async_trait::async_trait]
impl Password for Known {
    async fn read(&self) -> Result<secrecy::SecretString, String> {
        Ok(self.0.into())
    }
}

fn client(server: &simulator::Endpoint, max_calls: usize) -> Arc<Client> {
    let endpoint = Endpoint {
        url: server.url.parse().unwrap(),
        user: server.user.into(),
        trust: Trust::Thumbprint(Thumbprint::parse(&server.thumbprint).unwrap()),
        read_only: true,
        max_calls,
        timeout: Duration::from_secs(60),
    };
    Arc::new(Client::new(endpoint, Box::new(Known(server.password))))
}

#[tokio::test]
async fn an_urgent_call_goes_ahead_of_those_that_wait() {
    let server = simulator::start(Default::default()).await.unwrap();
    let (client, ended) = (client(&server, 1), std::sync::Mutex::new(Vec::new()));
    let call = async |name| {
        client.clock().await.unwrap();
        ended.lock().unwrap().push(name);
    };
    tokio::join!(biased; call("first"), call("second"), call("third"), urgently(call("urgent")));
    assert_eq!(*ended.lock().unwrap(), ["first", "urgent", "second", "third"]);
}

#[tokio::test]
async fn esxcli_and_a_hosts_manager_are_polled_sources() {
    let server = simulator::start(Default::default()).await.unwrap();
    let client = client(&server, 4);
    let mut watcher = Watcher::open(client.clone()).await.unwrap();
    let view = watcher.view(&[Kind::Esxi.class()]).await.unwrap();
    let host: MoRef = watcher.members(&view).await.unwrap().remove(0);
    let handle = Handle {
        client: &client,
        rest: &Arc::default(),
        kind: Kind::Esxi,
        moref: &host,
        managers: &Managers::default(),
        sealed: &Default::default(),
        portgroups: Vec::new(),
    };
    let families = [&VERSION, &ZONE].map(Resource::family);
    let settings = handle.read(&families).await;
    assert!(families.iter().all(|family| family.is_polled()));
    assert_eq!(
        families.map(|family| settings.table(&family).unwrap().json("found")),
        [json!("8.0.3"), json!("UTC")]
    );
}
