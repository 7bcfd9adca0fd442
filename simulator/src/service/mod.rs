//! The simulator's whole state, and the path of a call through it: session, receiver, privilege, method.

mod builtin;
mod job;

use indexmap::IndexMap;

pub use self::job::{Job, Pace};
use super::collector::{self, Collector, Wait};
use super::control::Control;
use super::events::Events;
use super::methods::{self, Call, esxcli};
use super::model::schema::Method;
use super::model::{Fault, Outcome, Ref, Value, data};
use super::rest::Rest;
use super::sessions::{Account, Session};
use super::tasks::Tasks;
use super::world::World;
use super::writes::Writes;

#[derive(Default)]
pub struct Service {
    pub world: World,
    /// By cookie.
    pub sessions: IndexMap<String, Session>,
    pub rest: Rest,
    pub control: Control,
    pub pace: Pace,
    pub events: Events,
    pub writes: Writes,
    tasks: Tasks,
}

/// A request that fits the schema.
pub struct Request {
    pub method: &'static Method,
    pub this: Ref,
    pub args: Value,
    /// As it was sent.
    pub body: bytes::Bytes,
    pub cookie: String,
    pub user_agent: String,
}

pub enum Reply {
    Now(Value),
    /// A new session's description and cookie.
    LoggedIn(Value, String),
    /// A task that is running; its work is yet to be done.
    Started(Job),
    Waiting(Wait),
    /// A whole reply that the control API has given.
    Verbatim(hyper::StatusCode, String),
}

impl Service {
    pub fn new(mut world: World, pace: Pace) -> Self {
        world.take_changes();
        Self { world, pace, ..Self::default() }
    }

    pub fn call(&mut self, request: &Request) -> Outcome<Reply> {
        let reply = self.dispatch(request);
        self.publish();
        reply
    }

    pub fn poll(&mut self, request: &Request, wait: &mut Wait) -> Outcome {
        let session =
            self.sessions.get_mut(&request.cookie).ok_or_else(|| Fault::not_authenticated(&request.this))?;
        session.collectors.get_mut(&request.this).ok_or_else(collector::canceled)?.poll(&self.world, wait)
    }

    /// Ends the sessions that `ends` picks, with their views, collectors and waits.
    pub fn end_sessions(&mut self, ends: impl Fn(&Session) -> bool) {
        for (_, session) in self.sessions.extract_if(.., |_, session| ends(session)) {
            session.views.iter().for_each(|view| self.world.remove(view));
            session.event_collectors.iter().for_each(|it| self.events.close(&mut self.world, it));
        }
    }

    /// Tells every filter what has changed.
    pub fn publish(&mut self) {
        let changed = self.world.take_changes();
        if !changed.is_empty() {
            let collectors = self.sessions.values_mut().flat_map(|session| session.collectors.values_mut());
            collectors.for_each(|collector| collector.notice(&self.world, &changed));
        }
    }

    fn dispatch(&mut self, request: &Request) -> Outcome<Reply> {
        let Request { method, this, args, .. } = request;
        let name = method.request.name;
        self.control.count_call(name);
        let account = self.sessions.get_mut(&request.cookie).map(|session| {
            session.count_call();
            session.account
        });
        if account.is_none() && method.privilege != "System.Anonymous" {
            return Err(Fault::not_authenticated(this));
        }
        // Collectors and filters are looked up in their session.
        let in_session = this.is_a("PropertyCollector") || this.is_a("PropertyFilter");
        let is_executer = this.is_a(esxcli::EXECUTER);
        let this = &if in_session || is_executer { this.clone() } else { self.world.resolve(this)? };
        if name != "Fetch" && !this.is_a(method.owner) {
            let detail = data!("MethodNotFound" { receiver: this, method: name });
            return Err(Fault::new(detail, format!("{} has no method {name}.", this.ty.name)));
        }
        let entity = match is_executer {
            true => esxcli::host_of(&self.world, this)?,
            false => self.world.owner(this).clone(),
        };
        if let Some(privilege) = self.control.denied.get(name) {
            return Err(Fault::no_permission(&entity, privilege));
        }
        let privilege = privilege(method, &entity);
        if account.is_some_and(|account| !account.has(privilege)) {
            return Err(Fault::no_permission(&entity, privilege));
        }
        if entity != *this && entity.is_a("HostSystem") && !self.world.is_connected(&entity) {
            return Err(Fault::host_not_connected());
        }
        let found = methods::find(name);
        if found.is_some() && self.world.unrecorded.contains(this) {
            return Err(Fault::not_recorded());
        }
        if is_executer {
            self.control.count_esxcli(esxcli::command(args));
            let given =
                self.world.extras.get(&entity).and_then(|it| it.esxcli_envelopes.get(esxcli::command(args)));
            if let Some((status, body)) = given {
                return Ok(Reply::Verbatim(*status, body.clone()));
            }
        }
        let only_reads = is_executer && esxcli::only_reads(esxcli::command(args));
        match (found, account) {
            (Some((handler, Some(description))), Some(account)) if !only_reads => {
                if job::writes(name) {
                    self.control.count_write(name, account, &request.body);
                }
                let call = Call { this: entity, args: args.clone() };
                Ok(Reply::Started(self.begin(name, description, handler, call, account)))
            }
            (Some((handler, _)), _) => {
                handler(&mut self.world, &Call { this: entity, args: args.clone() }).map(Reply::Now)
            }
            _ if name == "Login" => self.login(request),
            _ if name.starts_with("WaitForUpdates") => {
                let collector = collector_of(&mut self.sessions, request)?;
                let (version, limit) = (args.get("version").text(), args.get("options.maxObjectUpdates"));
                collector
                    .begin_wait(&self.world, version, &self.control.page_limit(limit))
                    .map(Reply::Waiting)
            }
            _ => self.serve(request, this).map(Reply::Now),
        }
    }

    fn login(&mut self, request: &Request) -> Outcome<Reply> {
        let (user, password) = (request.args.get("userName").text(), request.args.get("password").text());
        let account = Account::authenticate(self.world.is_vcenter(), user, password);
        // A session that is logged in cannot log in again.
        let account = account.filter(|_| !self.sessions.contains_key(&request.cookie));
        let account = self.control.admit(account);
        let refusal = || {
            Fault::plain("InvalidLogin", "Cannot complete login due to an incorrect user name or password.")
        };
        let collector = self.world.content("propertyCollector").reference().cloned();
        let session = Session::new(account.ok_or_else(refusal)?, &request.user_agent, collector);
        let (description, cookie) = (session.describe(), uuid::Uuid::new_v4().simple().to_string());
        self.sessions.insert(cookie.clone(), session);
        Ok(Reply::LoggedIn(description, cookie))
    }
}

fn collector_of<'a>(
    sessions: &'a mut IndexMap<String, Session>,
    request: &Request,
) -> Outcome<&'a mut Collector> {
    let found =
        sessions.get_mut(&request.cookie).and_then(|session| session.collectors.get_mut(&request.this));
    found.ok_or_else(|| Fault::no_such_object(&request.this))
}

/// The privilege that a method needs on this entity.
fn privilege(method: &Method, entity: &Ref) -> &'static str {
    match (method.request.name, entity.ty.name) {
        ("UpdateOptions", "OptionManager") => "Global.Settings",
        ("Rename_Task", "VirtualMachine") => "VirtualMachine.Config.Rename",
        ("Destroy_Task", "VirtualMachine") => "VirtualMachine.Inventory.Delete",
        ("Rename_Task", "Datacenter") => "Datacenter.Rename",
        ("Destroy_Task", "Datacenter") => "Datacenter.Delete",
        ("Rename_Task", "ClusterComputeResource") => "Host.Inventory.RenameCluster",
        ("Destroy_Task", "ClusterComputeResource") => "Host.Inventory.DeleteCluster",
        ("Destroy_Task", "DistributedVirtualPortgroup") => "DVPortgroup.Delete",
        ("Rename_Task", "DistributedVirtualPortgroup") => "DVPortgroup.Modify",
        _ => method.privilege,
    }
}
