//! Where the password comes from, and when it is safe to try it.

use std::time::Duration;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use super::Error;

/// Asked at each login, so that a changed password is picked up with no restart.
#[async_trait]
pub trait Password: Send + Sync {
    async fn read(&self) -> Result<SecretString, String>;
}

/// Logins that may have counted against the account. Single sign-on locks one at five failures in three
/// minutes, and ESXi at five in a row.
pub(super) struct Refusals {
    /// How many may fall within [`Refusals::WINDOW`].
    most: usize,
    refused: Vec<(Instant, SecretString)>,
    /// When a password that has never worked was sent, and no answer could be read.
    unanswered: Vec<Instant>,
    /// The last password that worked, and whether it has been refused since.
    accepted: Option<(SecretString, bool)>,
}

/// For SOAP. With the one for REST, that makes four.
impl Default for Refusals {
    fn default() -> Self {
        Self::at_most(3)
    }
}

impl Refusals {
    const WINDOW: Duration = Duration::from_secs(180);
    const REPEAT: Duration = Duration::from_secs(900);
    /// vCenter also refuses a right password, as while its clock differs from the domain's. So one that has worked
    /// is tried sooner: a few times, which stay under ESXi's five in a row, and then at [`Refusals::REPEAT`].
    const REPEAT_PROVEN: Duration = Duration::from_secs(300);
    const QUICK_REPEATS: usize = 2;

    pub fn at_most(most: usize) -> Self {
        Self { most, refused: Vec::new(), unanswered: Vec::new(), accepted: None }
    }

    pub fn allow(&self, user: &str, password: &SecretString) -> Result<(), Error> {
        let is_recent = |at: &&Instant| at.elapsed() < Self::WINDOW;
        let refused = self.refused.iter().map(|(at, _)| at).filter(is_recent).count();
        let same = self.refused.iter().filter(|(_, refused)| is_same(refused, password));
        let has_worked = self.accepted.as_ref().is_some_and(|(accepted, _)| is_same(accepted, password));
        let due = |(times, (at, _)): (usize, &(Instant, _))| {
            let pause = match has_worked {
                true if times < Self::QUICK_REPEATS => Self::REPEAT_PROVEN,
                true => Self::REPEAT,
                false => Self::REPEAT * 4u32.pow(times.min(4) as u32),
            };
            at.elapsed() >= pause
        };
        if refused >= self.most || !same.enumerate().last().is_none_or(due) {
            return Err(Error::Login(user.into()));
        }
        if refused + self.unanswered.iter().filter(is_recent).count() >= self.most {
            return Err(Error::Setup(format!(
                "the logins of '{user}' got no answer that could be read. In case the password is wrong, \
                 the next waits up to three minutes"
            )));
        }
        Ok(())
    }

    /// Notes a login that is about to be sent. It counts unless one of the three below follows.
    pub fn begin(&mut self, password: &SecretString) {
        self.unanswered.retain(|at| at.elapsed() < Self::WINDOW);
        if !self.accepted.as_ref().is_some_and(|(accepted, refused)| !refused && is_same(accepted, password))
        {
            self.unanswered.push(Instant::now());
        }
    }

    pub fn accept(&mut self, password: SecretString) {
        *self = Self { accepted: Some((password, false)), ..Self::at_most(self.most) };
    }

    pub fn refuse(&mut self, password: SecretString) {
        self.acquit();
        self.accepted.iter_mut().for_each(|(_, refused)| *refused = true);
        self.refused.push((Instant::now(), password));
    }

    /// The server answered, and found no fault with the password.
    pub fn acquit(&mut self) {
        self.unanswered.pop();
    }
}

fn is_same(one: &SecretString, other: &SecretString) -> bool {
    one.expose_secret() == other.expose_secret()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(refusals: &Refusals, password: &str) -> bool {
        refusals.allow("user", &password.into()).is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_password_that_has_worked_waits_minutes_and_never_hours() {
        let mut refusals = Refusals::default();
        refusals.accept("right".into());
        for minutes in [5, 5, 15, 15, 15, 15] {
            refusals.refuse("right".into());
            tokio::time::advance(Duration::from_secs(minutes * 60 - 1)).await;
            assert!(!allows(&refusals, "right"));
            tokio::time::advance(Duration::from_secs(1)).await;
            assert!(allows(&refusals, "right"));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_password_waits_ever_longer_and_a_new_one_does_not() {
        let mut refusals = Refusals::default();
        refusals.refuse("old".into());
        assert!(!allows(&refusals, "old") && allows(&refusals, "new"));
        tokio::time::advance(Refusals::REPEAT).await;
        assert!(allows(&refusals, "old"));
        refusals.refuse("old".into());
        tokio::time::advance(Refusals::REPEAT).await;
        assert!(!allows(&refusals, "old"));
    }

    #[tokio::test(start_paused = true)]
    async fn three_guesses_in_three_minutes_are_the_most() {
        let mut refusals = Refusals::default();
        ["a", "b", "c"].into_iter().for_each(|guess| refusals.refuse(guess.into()));
        assert!(!allows(&refusals, "d"));
        tokio::time::advance(Refusals::WINDOW).await;
        assert!(allows(&refusals, "d"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_login_with_no_answer_counts_as_a_guess_unless_the_password_has_worked() {
        let mut refusals = Refusals::default();
        (0..3).for_each(|_| refusals.begin(&"a".into()));
        assert!(!allows(&refusals, "a"));
        tokio::time::advance(Refusals::WINDOW).await;
        assert!(allows(&refusals, "a"));
        refusals.accept("a".into());
        (0..9).for_each(|_| refusals.begin(&"a".into()));
        assert!(allows(&refusals, "a"));
    }
}
