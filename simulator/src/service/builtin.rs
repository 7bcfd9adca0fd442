//! The methods that concern sessions and what they own, not the inventory.

use super::{Request, Service, collector_of};
use crate::collector::{self, Collector};
use crate::events::MAX_COLLECTORS;
use crate::methods::{Call, done};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::sessions::Session;

impl Service {
    /// A property as one client may see it.
    fn read(&self, cookie: &str, object: &Ref, path: &str) -> Outcome {
        const LIST_SESSIONS: &str = "Sessions.TerminateSession";
        let session = self.sessions.get(cookie);
        let lacked = crate::managers::privilege(object, path)
            .filter(|id| session.is_some_and(|it| !it.account.has(id)));
        if let Some(privilege) = lacked {
            return Err(Fault::no_permission(self.world.owner(object), privilege));
        }
        match (object.ty.name, path, session) {
            ("ServiceInstance", "content", _) => self.world.read(object, path),
            ("SessionManager", "currentSession", session) => Ok(session.map(Session::describe).into()),
            (_, _, None) => Err(Fault::not_authenticated(object)),
            ("SessionManager", "sessionList", Some(session)) => match session.account.has(LIST_SESSIONS) {
                true => {
                    let all = Value::list(self.sessions.values().map(Session::describe));
                    Ok(object.ty.field(path).map(|field| all.typed_for(field)).into())
                }
                false => Err(Fault::no_permission(object, LIST_SESSIONS)),
            },
            (_, "effectiveRole", Some(session)) => {
                let roles = Value::from([crate::estate::authority::role_of(session.account)]);
                Ok(object.ty.field(path).map(|field| roles.typed_for(field)).into())
            }
            _ => self.world.read(object, path),
        }
    }

    /// The methods that read properties, or that manage sessions.
    pub(super) fn serve(&mut self, request: &Request, this: &Ref) -> Outcome {
        let Request { args, cookie, .. } = request;
        let retrieve =
            || collector::retrieve(&self.world, args.get("specSet"), &|it, path| self.read(cookie, it, path));
        let by_key = |key: &Value| {
            let found = self.sessions.values().find(|session| session.key == key.text());
            found.ok_or_else(|| Fault::not_found(key.text()))
        };
        match request.method.request.name {
            "RetrieveServiceContent" => self.world.read(this, "content"),
            "CurrentTime" => self.world.read(this, "serverClock"),
            "Fetch" => {
                collector::spec::check_path(this.ty, args.get("prop").text())?;
                self.read(cookie, this, args.get("prop").text())
            }
            "RetrieveProperties" => retrieve().map(Value::list),
            "RetrievePropertiesEx" => {
                let (contents, limit) =
                    (retrieve()?, &self.control.page_limit(args.get("options.maxObjects")));
                match self.sessions.contains_key(cookie) {
                    true => collector_of(&mut self.sessions, request)?.first_page(contents, limit),
                    false => Collector::default().first_page(contents, limit),
                }
            }
            "HasPrivilegeOnEntity" => {
                args.get("entity")
                    .references()
                    .try_for_each(|entity| self.world.resolve(entity).map(drop))?;
                let account = by_key(args.get("sessionId")).ok().map(|session| session.account);
                let is_denied = |id: &str| self.control.denied.values().any(|denied| denied == id);
                let has = |id: &Value| account.is_some_and(|it| it.has(id.text())) && !is_denied(id.text());
                Ok(Value::list(args.get("privId").items().iter().map(has)))
            }
            "TerminateSession" => {
                let keys = args.get("sessionId").items();
                for key in keys {
                    if by_key(key)?.key == self.sessions[cookie].key {
                        return Err(Fault::invalid_argument("sessionId"));
                    }
                }
                self.end_sessions(|session| keys.iter().any(|key| key.text() == session.key));
                done()
            }
            "Logout" => {
                let key = self.sessions[cookie].key.clone();
                self.end_sessions(|session| session.key == key);
                done()
            }
            _ => self.serve_in_session(request, this),
        }
    }

    /// The methods of a session's own views, collectors and filters.
    fn serve_in_session(&mut self, request: &Request, this: &Ref) -> Outcome {
        let (world, args) = (&mut self.world, &request.args);
        let session = self.sessions.get_mut(&request.cookie).ok_or_else(|| Fault::not_authenticated(this))?;
        let existed = |found: bool| if found { done() } else { Err(Fault::no_such_object(this)) };
        match request.method.request.name {
            "CreateContainerView" => {
                let call = Call { this: this.clone(), args: args.clone() };
                let container = call.object(world, "container", "ManagedEntity")?;
                args.get("type")
                    .items()
                    .iter()
                    .try_for_each(|ty| collector::spec::managed_type(ty).map(drop))?;
                let view = session.allocate("ContainerView");
                let (types, recursive) = (args.get("type"), args.get("recursive"));
                world.insert(
                    &view,
                    data!("ContainerView" { container: container, type: types, recursive: recursive }),
                );
                session.views.insert(view.clone());
                Ok(view.into())
            }
            "QueryEvents" => self.events.query(world, args.get("filter")),
            "CreateCollectorForEvents" if session.event_collectors.len() >= MAX_COLLECTORS => {
                Err(Fault::invalid_state())
            }
            "CreateCollectorForEvents" => {
                let collector = session.allocate("EventHistoryCollector");
                let opened = self.events.open(world, &collector, args.get("filter"))?;
                session.event_collectors.insert(collector);
                Ok(opened)
            }
            "DestroyCollector" => {
                existed(session.event_collectors.remove(this)).inspect(|_| self.events.close(world, this))
            }
            name if this.is_a("EventHistoryCollector") => {
                existed(session.event_collectors.contains(this))?;
                self.events.scroll(world, this, name, args)
            }
            "DestroyView" => existed(session.views.remove(this)).inspect(|_| world.remove(this)),
            "CreatePropertyCollector" => {
                let created = session.allocate("PropertyCollector");
                session.collectors.insert(created.clone(), Collector::default());
                Ok(created.into())
            }
            "DestroyPropertyCollector" if world.contains(this) => Err(Fault::not_supported()),
            "DestroyPropertyCollector" => existed(session.collectors.remove(this).is_some()),
            "DestroyPropertyFilter" => {
                existed(session.collectors.values_mut().any(|it| it.remove_filter(this)))
            }
            name => {
                let filter = session.allocate("PropertyFilter");
                let collector =
                    session.collectors.get_mut(this).ok_or_else(|| Fault::no_such_object(this))?;
                match name {
                    "CreateFilter" => {
                        collector.add_filter(world, filter.clone(), args.get("spec")).map(|()| filter.into())
                    }
                    "ContinueRetrievePropertiesEx" => collector.next_page(args.get("token").text()),
                    "CancelRetrievePropertiesEx" => {
                        collector.take_retrieval(args.get("token").text()).and(done())
                    }
                    "CancelWaitForUpdates" => {
                        collector.cancel_wait();
                        done()
                    }
                    _ => Err(Fault::not_supported()),
                }
            }
        }
    }
}
