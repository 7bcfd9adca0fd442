//! What is true at the site: three hosts in a cluster, their files and pillar, and vCenter.

use serde_json::{Value, json};

pub const HOSTS: [i64; 3] = [1, 2, 3];
pub const CLUSTER: i64 = 4;
pub const OBJECTS: [i64; 4] = [1, 2, 3, CLUSTER];
pub const HOUR: i64 = 3_600_000;

/// The site's states. Each wants a value for one setting of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// The one that waivers name.
    Plain,
    /// Mended only with `mend: true`.
    Risky,
    /// Runs on changes of `Plain`.
    Triggered,
    /// The cluster's, which reaches its hosts by scope.
    Scoped,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Plain, Self::Risky, Self::Triggered, Self::Scoped];

    /// The object whose highstate brings this state to `host`.
    pub fn owner(self, host: i64) -> i64 {
        if self == Self::Scoped { CLUSTER } else { host }
    }

    pub fn tag(self) -> String {
        format!("{self:?}")
    }
}

/// Each state has a file of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum File {
    #[default]
    Whole,
    Empty,
    /// Cut off before the state's value.
    Half,
    /// It does not render.
    Broken,
}

/// What an external pillar has for one object.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pillar {
    pub waived_until: Option<i64>,
    /// A window from 00:00 to 12:00 UTC.
    pub has_window: bool,
    pub always: bool,
    pub has_typo: bool,
    pub is_frozen: bool,
}

impl Pillar {
    pub fn to_json(self) -> Value {
        let mut pillar = json!({"test": self.is_frozen});
        if let Some(until) = self.waived_until {
            pillar["halosphere:waivers"] =
                json!({"plain": {"reason": "why", "expires": crate::store::time(until)}});
        }
        if self.has_window {
            pillar["halosphere:windows"] = json!([{"start": "00:00", "end": "12:00", "timezone": "UTC"}]);
        } else if self.always {
            pillar["halosphere:windows"] = "always".into();
        }
        if self.has_typo {
            pillar["halosphere:change_windows"] = "sat".into();
        }
        pillar
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum VCenter {
    #[default]
    Up,
    Down,
    /// It takes calls, and its wait for updates never returns.
    Hanging,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Object {
    pub values: [u8; 4],
    pub pillar: Pillar,
    pub in_maintenance: bool,
    pub left_scope: bool,
    pub provider_fails: bool,
    /// The external pillar fails, and returns nothing without a word.
    pub pillar_is_silent: bool,
    pub refuses_writes: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub now: i64,
    pub wanted: [u8; 4],
    pub files: [File; 4],
    /// `State::Risky` has `mend: true`.
    pub may_mend_risky: bool,
    pub vcenter: VCenter,
    /// By serial.
    pub objects: [Object; 5],
}

impl Site {
    pub fn object(&mut self, serial: i64) -> &mut Object {
        &mut self.objects[serial as usize]
    }

    pub fn get(&self, serial: i64) -> &Object {
        &self.objects[serial as usize]
    }

    /// The pillar that a compile gives.
    pub fn pillar(&self, serial: i64) -> Pillar {
        let object = self.get(serial);
        if object.pillar_is_silent { Pillar::default() } else { object.pillar }
    }

    pub fn holds(&self, host: i64, state: State) -> bool {
        self.get(host).values[state as usize] == self.wanted[state as usize]
    }

    pub fn states_of(owner: i64) -> impl Iterator<Item = State> {
        State::ALL.into_iter().filter(move |state| (*state == State::Scoped) == (owner == CLUSTER))
    }

    /// The hosts that a state of `owner` is aimed at.
    pub fn targets_of(&self, owner: i64) -> Vec<i64> {
        let in_scope = HOSTS.into_iter().filter(|host| !self.get(*host).left_scope);
        if owner == CLUSTER { in_scope.collect() } else { vec![owner] }
    }

    pub fn compiles(&self, owner: i64) -> bool {
        !self.get(owner).provider_fails
            && Self::states_of(owner).all(|state| self.files[state as usize] != File::Broken)
    }

    pub fn window_is_open(&self) -> bool {
        self.now % (24 * HOUR) < 12 * HOUR
    }
}
