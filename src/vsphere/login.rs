//! Where the password comes from, and when it is safe to try it.

use std::time::Duration;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

/// Asked at each login, so that a changed password is picked up with no restart.
#[async_trait]
pub trait Password: Send + Sync {
    async fn read(&self) -> Result<SecretString, String>;
}

/// Refused logins. Single sign-on locks an account at five in three minutes, and ESXi at five in a row.
#[derive(Default)]
pub(super) struct Refusals(Vec<(Instant, SecretString)>);

impl Refusals {
    const WINDOW: Duration = Duration::from_secs(180);
    const REPEAT: Duration = Duration::from_secs(900);

    pub fn allow(&self, password: &SecretString) -> bool {
        let recent = self.0.iter().filter(|(at, _)| at.elapsed() < Self::WINDOW).count();
        let same = self.0.iter().filter(|(_, refused)| refused.expose_secret() == password.expose_secret());
        let due = |(times, (at, _)): (usize, &(Instant, _))| {
            at.elapsed() >= Self::REPEAT * 4u32.pow(times.min(4) as u32)
        };
        recent < 3 && same.enumerate().last().is_none_or(due)
    }

    pub fn record(&mut self, password: SecretString) {
        self.0.push((Instant::now(), password));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_refused_password_waits_ever_longer_and_a_new_one_does_not() {
        let mut refusals = Refusals::default();
        refusals.record("old".into());
        assert!(!refusals.allow(&"old".into()) && refusals.allow(&"new".into()));
        tokio::time::advance(Refusals::REPEAT).await;
        assert!(refusals.allow(&"old".into()));
        refusals.record("old".into());
        tokio::time::advance(Refusals::REPEAT).await;
        assert!(!refusals.allow(&"old".into()));
    }

    #[tokio::test(start_paused = true)]
    async fn three_guesses_in_three_minutes_are_the_most() {
        let mut refusals = Refusals::default();
        ["a", "b", "c"].into_iter().for_each(|guess| refusals.record(guess.into()));
        assert!(!refusals.allow(&"d".into()));
        tokio::time::advance(Refusals::WINDOW).await;
        assert!(refusals.allow(&"d".into()));
    }
}
