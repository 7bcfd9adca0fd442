//! Every execution function that objects answer.

mod data;
mod derived;
mod drift;
mod esxi;
mod reads;
mod saltutil;
mod state;
mod sys;
mod test;
mod undo;
mod vsphere;

use futures::future::BoxFuture;

use super::Call;
use crate::kind::Kind;
use crate::salt::job::Reply;
use crate::states::Result;

const MODULES: &[&[Function]] = &[
    test::FUNCTIONS,
    sys::FUNCTIONS,
    data::FUNCTIONS,
    saltutil::FUNCTIONS,
    state::FUNCTIONS,
    esxi::FUNCTIONS,
    vsphere::FUNCTIONS,
    reads::FUNCTIONS,
    drift::FUNCTIONS,
    undo::FUNCTIONS,
];

#[derive(Clone, Copy)]
pub enum On {
    /// The target itself, of any kind.
    Object,
    /// Objects of this kind, or of any; scope arguments can aim it below the target.
    VSphere(Option<Kind>),
}

type Run = fn(Call) -> BoxFuture<'static, Result<Reply>>;

/// A function's one definition: it is called, listed and documented from this.
pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    /// Arguments of the function that it replaces, taken by name where they ask for nothing more.
    pub inherited: &'static [&'static str],
    pub doc: &'static str,
    pub on: On,
    /// Waits its turn in the object's queue.
    pub queued: bool,
    /// Reads SLS, pillar or site data, which must be fresh.
    pub compiles: bool,
    pub run: Run,
}

impl Function {
    const fn new(
        name: &'static str,
        parameters: &'static [&'static str],
        doc: &'static str,
        run: Run,
    ) -> Self {
        Self { name, parameters, inherited: &[], doc, on: On::Object, queued: false, compiles: false, run }
    }

    const fn on(self, kind: Kind) -> Self {
        Self { on: On::VSphere(Some(kind)), ..self }
    }

    const fn queued(self) -> Self {
        Self { queued: true, ..self }
    }

    const fn compiles(self) -> Self {
        Self { compiles: true, ..self }
    }

    const fn inheriting(self, inherited: &'static [&'static str]) -> Self {
        Self { inherited, ..self }
    }
}

pub fn all() -> impl Iterator<Item = &'static Function> {
    MODULES.iter().copied().flatten().chain(derived::FUNCTIONS.iter())
}

pub fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

/// Makes a [`Run`] of an expression that gives a value, and may use `await` and `?`.
macro_rules! value {
    (|$call:pat_param| $body:expr) => {
        |$call| Box::pin(async move { Ok($crate::salt::job::Reply::ok($body)) })
    };
}
use value;
